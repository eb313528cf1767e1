// Spares MPICH's ranks their survey of the host. Each would read every PCI device's configuration,
// one rank at a time in the kernel, which is a large part of MPI_Init.
#pragma once

#include <string>
#include <vector>

namespace mesh::worker {

/// Points hwloc at the survey in `spool`, if `program` is linked with MPICH and the job sets none
/// of hwloc's variables. The first rank to find no survey makes it, and the others do not wait. The
/// spool is one user's, and is emptied when the member starts.
void add_mpich_topology(std::vector<std::string>& environment, const std::string& program,
                        const std::string& spool);
/// Takes it out of what a job inherits from the rank that submits it, since the job may run on
/// another host.
void drop_mpich_topology(std::vector<std::string>& environment);

}  // namespace mesh::worker
