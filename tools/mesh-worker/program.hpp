// Serves a job whose items are run by a native program.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

[[noreturn]] void run_program(Assignment& job);

}  // namespace mesh::worker
