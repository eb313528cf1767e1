// The command that changes a job in place.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

Command modify_command();

}  // namespace mesh::cli
