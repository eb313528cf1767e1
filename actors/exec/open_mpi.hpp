// Keeps programs of Open MPI out of gangs. They need PMIx, and without it each rank would take
// itself for the only one. A gang of one rank is left alone.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Refuses a file that names one of Open MPI's libraries, and passes one that it cannot read.
Result<> check_not_open_mpi(const std::string& path, const msg::JobSpec& spec);

/// The same for the file that the command's first word names on this host, if any.
Result<> check_not_open_mpi(const msg::JobSpec& spec);

/// For a program that a script starts, or that loads Open MPI later: a variable with which its
/// MPI_Init fails, and prints why. The job's own value stays.
void add_open_mpi_guard(std::vector<std::string>& environment, const msg::JobSpec& spec);
/// Whether NAME=VALUE is that variable, as a job that a rank submits would inherit it.
bool is_open_mpi_guard(std::string_view variable);

}  // namespace mesh
