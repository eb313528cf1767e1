// What the items of a `--script` job need beyond a command's: its file, and what Slurm would give.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "assignment.hpp"
#include "base/descriptor.hpp"
#include "exec/script_copy.hpp"

namespace mesh::worker {

/// Each is closed for a stream that mesh keeps.
struct OutputFiles {
  Descriptor out;
  Descriptor err;
};

class ScriptItems {
 public:
  /// `own` is the worker's own folder, which goes when the worker does.
  ScriptItems(const Assignment& job, const std::string& own);

  /// Puts the interpreter and the script's file in place of the first word, which is its name.
  /// Writes that file unless it is there. The interpreter is run, so no mount's noexec matters.
  Result<> lead(std::vector<std::string>& arguments) const;

  /// Leaves alone those that the job sets itself.
  void add_variables(std::vector<std::string>& environment, std::uint64_t item) const;

  Result<OutputFiles> open_outputs(std::uint64_t item) const;

 private:
  /// Slurm gives each task of an array an id of its own, and scripts name their files by it.
  std::string slurm_id(std::uint64_t item) const;
  std::string slurm_name() const;
  std::string file_name(std::string_view pattern, std::uint64_t item) const;
  Result<Descriptor> open_output(const std::string& path) const;

  const Assignment& job_;
  ScriptCopy script_;
  std::string folder_;
  std::string path_;
  /// Slurm's variables that are the same for all items.
  std::vector<std::string> constants_;
};

}  // namespace mesh::worker
