// Stays outside a program, to do what a process that is stuck in an item or has crashed cannot.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

/// Forks, and returns in the child, which is to run the program. The parent passes on what the
/// program prints, sends the job's signal on SIGUSR1, and kills all below it when the program or
/// the member dies. The log calls it `title`, or else by its job.
void fork_under_keeper(Assignment& job, const std::string& title = {});

}  // namespace mesh::worker
