// The `top` command.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> top_commands();

}  // namespace mesh::cli
