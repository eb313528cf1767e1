// --script: the command line, then #MESH lines, then #SBATCH lines, as one set of options.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "input/script_file.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

constexpr Option script_option{"script", "FILE",
                               "Run a copy of this file, with its #MESH and #SBATCH options"};

struct ScriptJob {
  /// The operands begin with the script's name, and the value of --script is its packed copy.
  Arguments arguments;
  ScriptFile file;
  /// The line of each option that the script has set.
  std::map<std::string, std::size_t, std::less<>> lines;
  /// The value of --queue is Slurm's list of partitions.
  bool names_partitions = false;
  /// The line that sends stdout to a file, or 0.
  std::size_t output_line = 0;

  /// Puts the file and the line before an error about an option that the script has set.
  Error located(const Error& error) const;
};

/// `syntax` is that of the command which was given `typed`.
Result<ScriptJob> read_script_job(const Arguments& typed, const Syntax& syntax);

/// For the arguments of a ScriptJob, puts the script into the spec. Others change nothing.
void attach_script(const Arguments& arguments, msg::JobSpec& spec);

}  // namespace mesh::cli
