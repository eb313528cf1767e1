// Serves a job whose items are commands.
#pragma once

#include "assignment.hpp"

namespace mesh::worker {

class ScratchFolder;

/// `scratch` is null for a job that runs in its `cwd`.
[[noreturn]] void run_commands(Assignment& job, ScratchFolder* scratch);

}  // namespace mesh::worker
