// The commands that look after a fleet over the years: its backups, and its members' versions.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> upkeep_commands();

}  // namespace mesh::cli
