// Serves a job whose items are commands.
#pragma once

#include "assignment.hpp"
#include "schema/parcels.hpp"

namespace mesh::worker {

class ScratchFolder;

/// `scratch` is null for a job that runs in its `cwd`. `files` is never null for a rank.
[[noreturn]] void run_commands(Assignment& job, ScratchFolder* scratch,
                               const msg::FilesPrepared* files);

}  // namespace mesh::worker
