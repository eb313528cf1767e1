// `--env @FILE`, which keeps secrets out of the command line that `ps` shows.
#pragma once

#include "input/arguments.hpp"

namespace mesh::cli {

/// Replaces each `--env @FILE` by the settings in that file.
Result<> read_env_files(Arguments& arguments);

}  // namespace mesh::cli
