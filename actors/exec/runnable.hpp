// Whether this host can run a job, and in plain words why not. All of these read the disk.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Checks the job's folder, its required paths and, unless it has a placeholder, the first word of
/// its command. Failures here and below are Fault::bad_input. For a job with scratch folders it
/// passes over what only those will hold.
Result<> check_runnable(const msg::JobSpec& spec);

/// Whether the command's first word is the same for all items, and is to be found in their scratch
/// folders.
bool runs_from_scratch_folder(const msg::JobSpec& spec);

/// Checks such a command, given a spec whose `cwd` holds the sent files.
Result<> check_sent_command(const msg::JobSpec& spec);

/// What would keep a file from running on any host.
Result<> check_command_file(const std::string& path);

/// The job's PATH, or what stands in for none.
std::string_view search_path(const msg::JobSpec& spec);

/// The file that a command's first word names, by the job's own PATH and folder, if it can run.
Result<std::string> find_command(const std::string& word, const msg::JobSpec& spec);

struct ProgramFile {
  /// As `uname -m` prints it.
  std::string arch;
};

/// Each has its own entry point, and one file may have both.
enum class ProgramUse : std::uint8_t { items, ranks };

/// Reads a program's ELF file, of any architecture, without loading it.
Result<ProgramFile> inspect_program(const std::string& path, ProgramUse use = ProgramUse::items);

}  // namespace mesh
