// The file of --script: its text as people save it, and its #MESH and #SBATCH lines.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "input/arguments.hpp"
#include "input/item_file.hpp"

namespace mesh::cli {

/// Half of what a job's description may take.
constexpr std::size_t max_script_bytes = std::size_t{2} << 20U;

/// The words after #MESH or #SBATCH.
struct Directive {
  std::size_t line = 0;
  Words words;
};

/// One of mesh's options, as a line of the script sets it. A flag's value is empty.
struct ScriptSetting {
  std::size_t line = 0;
  std::string option;
  std::string value;
};

struct ScriptFile {
  /// In UTF-8 if it had a byte-order mark, and with LF for line ends.
  ItemFile source;
  std::vector<Directive> mesh_lines;
  std::vector<Directive> sbatch_lines;
  /// It has an #SBATCH line, or reads SLURM_ARRAY_TASK_ID.
  bool for_slurm = false;
  /// By line.
  std::multimap<std::size_t, std::string> warnings;

  void warn(std::size_t line, std::string_view message);
};

Result<ScriptFile> read_script_file(ItemFile source);

}  // namespace mesh::cli
