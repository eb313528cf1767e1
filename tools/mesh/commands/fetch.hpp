// `fetch`, which is listed among the commands about results.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

Command fetch_command();

}  // namespace mesh::cli
