// The commands that feed an open job.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> open_job_commands();

}  // namespace mesh::cli
