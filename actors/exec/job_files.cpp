// Fills in the patterns of --send and --fetch, and keeps every name inside the item's folder.
#include "exec/job_files.hpp"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "exec/service_files.hpp"

namespace mesh {
namespace {

/// Their names are held in memory. A folder counts as one.
constexpr std::size_t max_matches = 100'000;

std::vector<std::string_view> parts_of(std::string_view path) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < path.size();) {
    const std::string_view part = path.substr(start, path.find('/', start) - start);
    start += part.size() + 1;
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

/// A glob that matches only this text.
std::string literally(std::string_view text) {
  std::string glob;
  for (const char letter : text) {
    if (std::string_view{"*?[]\\"}.find(letter) != std::string_view::npos) glob += '\\';
    glob += letter;
  }
  return glob;
}

Result<> add_source(FolderSources& sources, const std::string& cwd, const std::string& path,
                    std::string place) {
  if (path.empty()) return bad_input("the path to send is empty");
  if (path.find('\0') != std::string::npos) return bad_input("the path to send holds a NUL byte");
  const std::string whole = path.starts_with('/') ? path : cwd + "/" + path;
  const std::string plain = place_in_folder(whole);
  if (plain.empty()) return bad_input("'{}' is the root folder; name what is needed in it", path);
  const auto [source, is_new] = sources.try_emplace(std::move(place), whole);
  if (is_new || place_in_folder(source->second) == plain) return {};
  return bad_input("{} and {} would both arrive as ./{}; send one under another name",
                   source->second, whole, source->first);
}

std::ptrdiff_t count_leaving(const std::vector<std::string>& paths) {
  return std::count_if(paths.begin(), paths.end(), leaves_folder);
}

}  // namespace

std::string files_folder(const std::string& spool, std::uint64_t number) {
  return fmt::format("{}/{}{}", spool, files_folder_prefix, number);
}

Result<> make_empty_folder(const std::string& path, std::string_view spared) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    ::unlink(path.c_str());
    return ::mkdir(path.c_str(), S_IRWXU) == 0 ? Result<>{} : system_failure("cannot make " + path);
  }
  if (::chmod(path.c_str(), S_IRWXU) != 0 && ::access(path.c_str(), R_OK | W_OK | X_OK) != 0)
    return system_failure("cannot empty " + path);
  errno = 0;
  const std::vector<std::string> names = names_in(path);
  if (names.empty() && errno != 0) return system_failure("cannot empty " + path);
  for (const std::string& name : names) {
    if (name == spared) continue;
    if (auto removed = remove_tree(fmt::format("{}/{}", path, name)); !removed) return removed;
  }
  return {};
}

bool leaves_folder(std::string_view path) {
  const auto parts = parts_of(path);
  return path.starts_with('/') || std::find(parts.begin(), parts.end(), "..") != parts.end();
}

std::string place_in_folder(std::string_view path) {
  std::string place;
  for (const std::string_view part : parts_of(path)) {
    if (part != "..") {
      place.append(place.empty() ? "" : "/").append(part);
    } else {
      const std::size_t slash = place.rfind('/');
      place.resize(slash == std::string::npos ? 0 : slash);
    }
  }
  return place;
}

Result<FolderSources> sent_sources(const msg::JobSpec& spec) {
  FolderSources sources;
  for (const std::string& path : spec.send) {
    const auto added = add_source(sources, spec.cwd, path, place_in_folder(path));
    if (!added) return added.error();
  }
  return sources;
}

CommandTemplate with_placeholders(const msg::JobSpec& spec, std::vector<std::string> words) {
  return CommandTemplate({.columns = spec.columns, .command = std::move(words)});
}

FilePatterns::FilePatterns(const msg::JobSpec& spec)
    : cwd_(spec.cwd),
      send_(with_placeholders(spec, spec.send_each)),
      fetch_(with_placeholders(spec, spec.fetch)) {}

Item FilePatterns::as_seen(Item item) const {
  std::ptrdiff_t leaving = count_leaving(send_.argv(item));
  for (std::string& cell : item.cells) {
    if (leaving == 0) break;
    if (!leaves_folder(cell)) continue;
    std::string original = std::exchange(cell, "./" + place_in_folder(cell));
    const std::ptrdiff_t left = count_leaving(send_.argv(item));
    if (left == std::exchange(leaving, left)) cell = std::move(original);
  }
  return item;
}

Result<FolderSources> FilePatterns::inputs(const Item& item) const {
  const std::vector<std::string> paths = send_.argv(item);
  const std::vector<std::string> seen = send_.argv(as_seen(item));
  FolderSources sources;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    const auto added = add_source(sources, cwd_, paths[index], place_in_folder(seen[index]));
    if (!added) return added.error();
  }
  return sources;
}

Result<FolderSources> FilePatterns::outputs(const Item& seen, const std::string& folder) const {
  for (const std::string& glob : fetch_.argv(seen)) {
    if (leaves_folder(glob)) return failure("--fetch {} is outside the item's folder", glob);
  }
  Item escaped = seen;
  for (std::string& cell : escaped.cells) cell = literally(cell);
  FolderSources sources;
  for (const std::string& glob : fetch_.argv(escaped)) {
    if (glob.empty()) continue;
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
    const int code = ::glob((literally(folder) + "/" + glob).c_str(), GLOB_NOSORT, nullptr, &found);
    if (code != 0 && code != GLOB_NOMATCH) return failure("cannot look for --fetch {}", glob);
    for (const std::string_view path : std::span{found.gl_pathv, found.gl_pathc}) {
      const std::string_view inside = path.substr(folder.size() + 1);
      // `.*` matches `.` and `..` too.
      const bool is_own_folder = path.ends_with("/.") && !glob.ends_with('.');
      if (leaves_folder(inside) || is_own_folder) continue;
      sources.try_emplace(place_in_folder(inside), path);
    }
    if (sources.size() > max_matches) {
      return failure("--fetch matches more than {} names; fetch the folder that holds them",
                     max_matches);
    }
  }
  return sources;
}

}  // namespace mesh
