// Serves one rank of a gang whose ranks are a native program.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

/// Each batch is one life, in a process of its own. This one never loads the program.
[[noreturn]] void run_rank_program(Assignment& job);

}  // namespace mesh::worker
