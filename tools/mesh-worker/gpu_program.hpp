// Runs a job's GPU program on one card, a launch at a time as its actor says.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

bool is_for_gpu(const Assignment& job);

[[noreturn]] void run_gpu_program(Assignment& job);

}  // namespace mesh::worker
