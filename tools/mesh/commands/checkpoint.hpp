// `checkpoint`, the one command that a rank runs. It speaks to no member.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

Command checkpoint_command();

}  // namespace mesh::cli
