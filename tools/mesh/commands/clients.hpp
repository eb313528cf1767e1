// The commands for clients with a certificate.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

std::vector<Command> client_commands();

}  // namespace mesh::cli
