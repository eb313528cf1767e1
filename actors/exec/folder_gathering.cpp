// Lists files and folders from several places as one folder, in the order of their names.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "exec/folder_stream.hpp"

namespace mesh {
namespace {

/// A folder's time changes with every file that comes and goes, so it would make equal content
/// differ.
FolderEntry timeless_folder(mode_t permissions) {
  return {.mode = S_IFDIR | permissions, .modified_ns = UTIME_OMIT};
}

constexpr mode_t plain_folder = 0755;

std::string below(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + "/" + name;
}

Result<> list_into(std::set<std::string>& names, const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (listing) {
    errno = 0;
    const dirent* found = ::readdir(listing.get());
    if (found == nullptr && errno == 0) return {};
    if (found == nullptr) break;
    const std::string_view name = found->d_name;
    if (name != "." && name != "..") names.emplace(name);
  }
  return system_failure("cannot read " + folder);
}

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  // What is missing is reported when it is read.
  return ::stat(one.c_str(), &first) != 0 || ::stat(other.c_str(), &second) != 0 ||
         (first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

}  // namespace

Result<FolderPacker> FolderPacker::gather(FolderSources sources, Named named,
                                          const std::string& scratch_folder) {
  FolderPacker packer;
  packer.folder_ = scratch_folder;
  packer.sources_ = std::move(sources);
  Result<> done = packer.gather_at("", "", named);
  if (done) done = packer.add({}, "");
  if (!done) return done.error();
  return packer;
}

std::set<std::string> FolderPacker::names_leading_to_sources(const std::string& path) const {
  const std::string prefix = below(path, "");
  std::set<std::string> names;
  for (auto source = sources_.upper_bound(prefix);
       source != sources_.end() && source->first.starts_with(prefix); ++source) {
    const std::string_view rest = std::string_view{source->first}.substr(prefix.size());
    names.emplace(rest.substr(0, rest.find('/')));
  }
  return names;
}

/// `place` is where it is on the disk, if the folder above lists its name.
Result<> FolderPacker::gather_at(const std::string& path, std::string place, Named named) {
  const auto source = sources_.find(path);
  if (source != sources_.end()) {
    if (!place.empty() && !is_same_file(place, source->second)) {
      return bad_input("{} and {} would both arrive as ./{}; send one under another name", place,
                       source->second, path);
    }
    place = source->second;
  }
  std::set<std::string> names = names_leading_to_sources(path);
  const bool is_followed = source != sources_.end() && named == Named::followed;
  struct stat status {};
  status.st_mode = S_IFDIR | plain_folder;
  const int flags = is_followed || !names.empty() ? 0 : AT_SYMLINK_NOFOLLOW;
  if (!place.empty() && ::fstatat(AT_FDCWD, place.c_str(), &status, flags) != 0) {
    return system_failure("cannot read " + place);
  }
  if (!S_ISDIR(status.st_mode)) {
    if (!names.empty() || path.empty()) {
      return bad_input("{} is a file, but ./{} has to be a folder", place, path);
    }
    if (is_followed && !S_ISREG(status.st_mode)) {
      return bad_input("{} is neither a file nor a folder; copy its content to a file", place);
    }
    return add_leaf(AT_FDCWD, place.c_str(), status, path);
  }
  const mode_t permissions = path.empty() ? plain_folder : status.st_mode & ALLPERMS;
  if (auto added = add(timeless_folder(permissions), path); !added) return added;
  std::set<std::string> listed;
  if (auto read = place.empty() ? Result<>{} : list_into(listed, place); !read) return read;
  names.insert(listed.begin(), listed.end());
  for (const std::string& name : names) {
    auto done =
        gather_at(below(path, name), listed.contains(name) ? below(place, name) : "", named);
    if (!done) return done;
  }
  return {};
}

std::string FolderPacker::on_disk(const std::string& path) const {
  for (std::string above = path;;) {
    if (const auto source = sources_.find(above); source != sources_.end()) {
      return source->second + (above.empty() ? "/" : "") + path.substr(above.size());
    }
    if (above.empty()) return folder_ + "/" + path;
    const std::size_t slash = above.rfind('/');
    above.resize(slash == std::string::npos ? 0 : slash);
  }
}

}  // namespace mesh
