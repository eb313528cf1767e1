// The command that lists jobs.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

Command jobs_command();

}  // namespace mesh::cli
