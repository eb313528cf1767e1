// `mesh web`.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> web_commands();

}  // namespace mesh::cli
