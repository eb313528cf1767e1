// What a job's --send and --fetch mean for each item: which paths, and where in its folder.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "exec/folder_stream.hpp"
#include "exec/placeholders.hpp"

namespace mesh {

/// Whether the job runs in scratch folders, and not in its `cwd`.
inline bool has_scratch_folder(const msg::JobSpec& spec) {
  return !spec.send.empty() || !spec.send_each.empty() || !spec.fetch.empty();
}

constexpr std::string_view files_folder_prefix = "files";

/// The folder with a number from FilesPrepared.
std::string files_folder(const std::string& spool, std::uint64_t number);

/// Makes or empties a private folder, but for the name `spared`. Emptying is cheaper than making
/// anew: removing a folder takes milliseconds on a disk that discards freed blocks at once.
Result<> make_empty_folder(const std::string& path, std::string_view spared = {});

/// Whether it is absolute, or has `..` in it.
bool leaves_folder(std::string_view path);

/// Where a sent path lies in a scratch folder: where it would if that were the root and the working
/// folder at once. `/a/b` and `../a/b` give `a/b`, and `.` gives nothing.
std::string place_in_folder(std::string_view path);

/// The paths of `send`.
Result<FolderSources> sent_sources(const msg::JobSpec& spec);

class FilePatterns {
 public:
  explicit FilePatterns(const msg::JobSpec& spec);

  /// The item as its command sees it. A value that leads a --send out of the folder is replaced by
  /// the place where that file arrives.
  Item as_seen(Item item) const;

  /// What is sent for the item alone.
  Result<FolderSources> inputs(const Item& item) const;

  /// What the globs of --fetch match in `folder`. The item is as its command sees it.
  Result<FolderSources> outputs(const Item& seen, const std::string& folder) const;

 private:
  std::string cwd_;
  CommandTemplate send_;
  CommandTemplate fetch_;
};

/// Words with the placeholders of a job, as a command's are.
CommandTemplate with_placeholders(const msg::JobSpec& spec, std::vector<std::string> words);

}  // namespace mesh
