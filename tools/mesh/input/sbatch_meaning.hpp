// What a script's #SBATCH lines come to in mesh's own options.
#pragma once

#include <cstddef>
#include <vector>

#include "exec/script_copy.hpp"
#include "input/script_file.hpp"

namespace mesh::cli {

struct SbatchMeaning {
  std::vector<ScriptSetting> settings;
  /// Its tasks, output and error.
  ScriptCopy copy;
  /// The line that sends stdout to a file, or 0.
  std::size_t output_line = 0;
};

/// `stronger` are the options of the command line and of #MESH lines. Adds to the script's
/// warnings.
Result<SbatchMeaning> translate_sbatch(ScriptFile& script, const Arguments& stronger);

}  // namespace mesh::cli
