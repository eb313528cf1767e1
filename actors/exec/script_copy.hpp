// The script of `--script`, as a job's description carries it: in the `setup` of a command.
//
// The command's first word is then only the script's name, and the others are its arguments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schema/work.hpp"

namespace mesh {

struct ScriptCopy {
  /// It has no NUL byte, and neither have the other strings.
  std::string text;

  /// Its items get Slurm's variables. The rest is for such a script.
  bool for_slurm = false;
  bool is_array = false;
  /// How many tasks share an item's CPUs; 0 if the script does not say.
  std::uint32_t tasks = 0;
  std::string submit_folder;
  /// Slurm's file name patterns. Empty for a stream that mesh keeps.
  std::string output;
  std::string error;
  bool appends = false;

  bool operator==(const ScriptCopy&) const = default;
};

inline bool runs_script_copy(const msg::JobSpec& spec) {
  return !spec.command.empty() && !spec.setup.empty();
}

/// Fields of the form NAME=VALUE, each ended by a NUL byte.
std::string pack_script(const ScriptCopy& script);
/// Skips fields that it does not know.
ScriptCopy unpack_script(std::string_view packed);

/// The words that Linux would put before the path of a file with this text; /bin/sh without `#!`.
std::vector<std::string> interpreter_of(std::string_view text);

}  // namespace mesh
