// The command that prints the fleet's recent history.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> event_commands();

}  // namespace mesh::cli
