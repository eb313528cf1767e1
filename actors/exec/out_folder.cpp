// Builds an item's files in a hidden folder, and moves them one by one to names that are free.
#include "exec/out_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/files.hpp"
#include "exec/job_files.hpp"
#include "exec/service_files.hpp"

namespace mesh {
namespace {

constexpr unsigned max_names_tried = 1000;
constexpr std::size_t compared_bytes = std::size_t{256} << 10U;

/// `a.txt`, `a.MARK.txt`, `a.MARK-2.txt`, and so on.
std::string candidate(const std::string& name, const std::string& mark, unsigned number) {
  if (number == 0) return name;
  const std::string added = number == 1 ? "." + mark : fmt::format(".{}-{}", mark, number);
  const std::size_t dot = name.rfind('.');
  const std::size_t room = NAME_MAX - added.size();
  const bool has_extension = dot != std::string::npos && dot > 0 && name.size() - dot < room;
  const std::string extension = has_extension ? name.substr(dot) : "";
  return name.substr(0, std::min(name.size(), room) - extension.size()) + added + extension;
}

std::optional<std::string> link_target(int folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = ::readlinkat(folder, name.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return target.substr(0, static_cast<std::size_t>(size));
}

/// `..` counts only at the start, since after a name it may climb out of another link's target.
bool stays_inside(std::string_view target, std::size_t depth) {
  for (; depth > 0 && (target == ".." || target.starts_with("../")); --depth) {
    target.remove_prefix(std::min<std::size_t>(target.size(), 3));
  }
  return !leaves_folder(target);
}

Descriptor open_at(int folder, const std::string& name, int flags = 0) {
  return Descriptor{
      ::openat(folder, name.c_str(), flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
}

bool same_bytes(const Descriptor& one, const Descriptor& other) {
  for (std::uint64_t offset = 0; one && other; offset += compared_bytes) {
    const auto left = read_at(one.get(), offset, compared_bytes);
    const auto right = read_at(other.get(), offset, compared_bytes);
    if (!left || !right || *left != *right) return false;
    if (left->size() < compared_bytes) return true;
  }
  return false;
}

/// Fails with EEXIST if the name is taken.
bool move_if_free(int from, const std::string& name, int to, const std::string& new_name) {
  if (::renameat2(from, name.c_str(), to, new_name.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag.
  return errno == EINVAL && ::linkat(from, name.c_str(), to, new_name.c_str(), 0) == 0;
}

class Mover {
 public:
  /// A folder that is being emptied, and its counterpart.
  struct Level {
    std::string staged;
    int from = -1;
    int to = -1;
    /// These two are empty or end with a slash.
    std::string wanted;
    std::string path;
    std::size_t depth = 0;
  };

  Mover(const std::string& root, const std::string& mark, const OutFolder::Tell& tell,
        UnsyncedFiles& unsynced)
      : root_(root), mark_(mark), tell_(tell), unsynced_(unsynced) {}

  Result<> move_all(const Level& level) {
    errno = 0;
    std::vector<std::string> names = names_in(level.staged);
    if (names.empty() && errno != 0) return system_failure("cannot read " + level.staged);
    std::sort(names.begin(), names.end());
    for (const std::string& name : names) {
      if (auto moved = move(level, name); !moved) return moved;
    }
    return unsynced_.add(level.to, ".");
  }

 private:
  Result<> move(const Level& level, const std::string& name) {
    struct stat status {};
    if (::fstatat(level.from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      return trouble(level, name);
    }
    if (!S_ISLNK(status.st_mode)) {
      // A later item may add to a folder, and a later fetch compares a file.
      const mode_t needed = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
      if ((status.st_mode & needed) != needed) {
        status.st_mode |= needed;
        ::fchmodat(level.from, name.c_str(), status.st_mode & ACCESSPERMS, 0);
      }
    } else if (!stays_inside(link_target(level.from, name).value_or("/"), level.depth)) {
      tell_({.fate = Arrival::Fate::left_out, .wanted = level.wanted + name});
      return {};
    }
    for (unsigned number = 0; number < max_names_tried; ++number) {
      const std::string free = candidate(name, mark_, number);
      const Result<bool> placed = S_ISDIR(status.st_mode) ? try_folder(level, name, free, status)
                                                          : try_file(level, name, free, status);
      if (!placed) return placed.error();
      if (*placed) return {};
    }
    return failure("{}/{}{} and {} names like it are taken; choose another folder with --out",
                   root_, level.path, name, max_names_tried);
  }

  /// False if something else has the name `free`.
  Result<bool> try_folder(const Level& level, const std::string& name, const std::string& free,
                          const struct stat& status) {
    const bool made = ::mkdirat(level.to, free.c_str(), status.st_mode & ACCESSPERMS) == 0;
    if (!made && errno != EEXIST) return trouble(level, free);
    const Descriptor to = open_at(level.to, free, O_DIRECTORY);
    if (!to && (errno == ENOTDIR || errno == ELOOP)) return false;
    const Descriptor from = to ? open_at(level.from, name, O_DIRECTORY) : Descriptor{};
    if (!from) return trouble(level, free);
    report(level, name, free, made, status);
    const Result<> moved = move_all({.staged = level.staged + "/" + name,
                                     .from = from.get(),
                                     .to = to.get(),
                                     .wanted = level.wanted + name + "/",
                                     .path = level.path + free + "/",
                                     .depth = level.depth + 1});
    return moved ? Result<bool>{true} : moved.error();
  }

  Result<bool> try_file(const Level& level, const std::string& name, const std::string& free,
                        const struct stat& status) {
    const bool moved = move_if_free(level.from, name, level.to, free);
    if (!moved) {
      struct stat there {};
      if (errno != EEXIST || ::fstatat(level.to, free.c_str(), &there, AT_SYMLINK_NOFOLLOW) != 0) {
        return trouble(level, free);
      }
      const bool alike =
          (there.st_mode & S_IFMT) == (status.st_mode & S_IFMT) && there.st_size == status.st_size;
      if (!alike || (S_ISLNK(status.st_mode)
                         ? link_target(level.from, name) != link_target(level.to, free)
                         : !same_bytes(open_at(level.from, name), open_at(level.to, free)))) {
        return false;
      }
    }
    report(level, name, free, moved, status);
    const Result<> added =
        S_ISREG(status.st_mode) ? unsynced_.add(level.to, free.c_str()) : Result<>{};
    return added ? Result<bool>{true} : added.error();
  }

  void report(const Level& level, const std::string& name, const std::string& free, bool is_new,
              const struct stat& status) const {
    tell_({.fate = is_new ? Arrival::Fate::written : Arrival::Fate::present,
           .wanted = level.wanted + name,
           .path = level.path + free,
           .renamed = free != name,
           .is_folder = S_ISDIR(status.st_mode),
           .bytes = S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0});
  }

  Error trouble(const Level& level, const std::string& name) const {
    return system_failure(fmt::format("cannot write {}/{}{}", root_, level.path, name));
  }

  const std::string& root_;
  const std::string& mark_;
  const OutFolder::Tell& tell_;
  UnsyncedFiles& unsynced_;
};

Result<> make_folders(const std::string& path, UnsyncedFiles& unsynced) {
  if (::access(path.c_str(), F_OK) == 0) return {};
  const std::size_t slash = path.rfind('/');
  const std::string above = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  if (slash != std::string::npos && slash > 0) {
    if (auto made = make_folders(path.substr(0, slash), unsynced); !made) return made;
  }
  if (::mkdir(path.c_str(), ACCESSPERMS) == 0) return unsynced.add(AT_FDCWD, above.c_str());
  return errno == EEXIST ? Result<>{} : system_failure("cannot make the folder " + path);
}

}  // namespace

Result<OutFolder> OutFolder::open(const std::string& path, UnsyncedFiles& unsynced) {
  if (const auto made = make_folders(path, unsynced); !made) return made.error();
  auto root = open_file(path, O_RDONLY | O_DIRECTORY);
  if (!root) return root.error();
  OutFolder folder;
  folder.path_ = path;
  folder.root_ = std::move(*root);
  folder.unsynced_ = &unsynced;
  return folder;
}

OutFolder::Hidden::~Hidden() {
  static_cast<void>(remove_tree(path));
}

Result<> OutFolder::take(const Fill& fill, const std::string& mark, const Tell& tell) {
  if (!hidden_) {
    std::string name = path_ + "/.mesh-partial-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) return system_failure("cannot write in " + path_);
    hidden_ = std::make_unique<Hidden>();
    hidden_->path = std::move(name);
  }
  // One level down, since the stream sets its folder's mode and others must stay out.
  const std::string staged = hidden_->path + "/files";
  if (auto emptied = make_empty_folder(staged); !emptied) return emptied;
  const auto from = open_file(staged, O_RDONLY | O_DIRECTORY);
  if (!from) return from.error();
  if (auto filled = fill(open_at(from->get(), ".", O_DIRECTORY)); !filled) return filled;
  return Mover(path_, mark, tell, *unsynced_)
      .move_all({.staged = staged, .from = from->get(), .to = root_.get()});
}

}  // namespace mesh
