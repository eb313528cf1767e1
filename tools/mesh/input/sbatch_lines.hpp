// Splits #SBATCH lines into sbatch's options, and warns of those that mesh has no use for.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "input/script_file.hpp"

namespace mesh::cli {

struct SbatchValue {
  std::size_t line = 0;
  std::string text;
};

/// By long name. The last line that gives an option counts.
using SbatchValues = std::map<std::string, SbatchValue, std::less<>>;

Result<SbatchValues> read_sbatch_lines(ScriptFile& script);

}  // namespace mesh::cli
