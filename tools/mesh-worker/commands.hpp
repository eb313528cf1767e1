// Serves a job whose items are commands.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

[[noreturn]] void run_commands(Assignment& job);

}  // namespace mesh::worker
