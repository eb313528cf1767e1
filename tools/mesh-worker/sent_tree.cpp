// Small files are copied. Large ones share their blocks or, where the file system cannot do that,
// are links to a copy that no other running item can write.
#include "sent_tree.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/files.hpp"
#include "exec/folder_stream.hpp"
#include "exec/service_files.hpp"
#include "exec/view_chunk.hpp"

namespace mesh::worker {
namespace {

/// Copying this much takes about as long as starting a process.
constexpr off_t largest_copied_bytes = off_t{1} << 20U;
constexpr mode_t write_bits = S_IWUSR | S_IWGRP | S_IWOTH;

Result<> unpack(const std::string& archive, const std::string& folder, const Channel& channel) {
  const auto file = open_file(archive, O_RDONLY);
  if (!file) return file.error();
  if (::mkdir(folder.c_str(), S_IRWXU) != 0) return system_failure("cannot make " + folder);
  auto root = open_file(folder, O_RDONLY | O_DIRECTORY);
  if (!root) return root.error();
  FolderUnpacker unpacker(std::move(*root), {folder, false});
  while (true) {
    channel.leave_if_closed();
    const auto chunk = read_at(file->get(), unpacker.fed_bytes(), view_chunk_bytes);
    if (!chunk) return chunk.error();
    if (chunk->empty()) return unpacker.finish();
    if (auto fed = unpacker.feed(*chunk); !fed) return fed;
  }
}

std::array<timespec, 2> times_of(const struct stat& status) {
  return {{{0, UTIME_OMIT}, status.st_mtim}};
}

enum class Copying : std::uint8_t { any_way, only_by_sharing };

bool copy_bytes(int from, int to, off_t size) {
  for (off_t done = 0; done < size;) {
    if (::sendfile(to, from, &done, static_cast<std::size_t>(size - done)) <= 0) return false;
  }
  return true;
}

/// Leaves no file if it fails, and errno set.
bool copy_file(const std::string& from, const std::string& to, const struct stat& status,
               Copying copying) {
  const Descriptor source(::open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source) return false;
  const Descriptor copy(::open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!copy) return false;
  const bool filled =
      (status.st_size > largest_copied_bytes && ::ioctl(copy.get(), FICLONE, source.get()) == 0) ||
      (copying == Copying::any_way && copy_bytes(source.get(), copy.get(), status.st_size));
  if (filled && ::fchmod(copy.get(), status.st_mode & ACCESSPERMS) == 0 &&
      ::futimens(copy.get(), times_of(status).data()) == 0) {
    return true;
  }
  const int error = errno;
  ::unlink(to.c_str());
  errno = error;
  return false;
}

bool copy_link(const std::string& from, const std::string& to) {
  std::array<char, PATH_MAX + 1> target{};
  return ::readlink(from.c_str(), target.data(), PATH_MAX) >= 0 &&
         ::symlink(target.data(), to.c_str()) == 0;
}

}  // namespace

Result<SentTree> SentTree::open(const std::string& archive, const std::string& shared,
                                std::string kept, const Channel& channel) {
  if (::mkdir(shared.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return system_failure("cannot make " + shared);
  }
  const auto lock = open_file(shared + "/lock", O_RDWR | O_CREAT);
  if (!lock) return lock.error();
  if (::flock(lock->get(), LOCK_EX) != 0) return system_failure("cannot lock " + shared);
  SentTree tree;
  tree.tree_ = shared + "/tree";
  tree.kept_ = std::move(kept);
  if (::access(tree.tree_.c_str(), F_OK) == 0) return tree;
  const std::string partial = shared + "/partial";
  Result<> done = remove_tree(partial);
  if (done) done = unpack(archive, partial, channel);
  if (done && std::rename(partial.c_str(), tree.tree_.c_str()) == 0) return tree;
  const Error error = done ? system_failure("cannot make " + tree.tree_) : done.error();
  // It may be what has filled the disk.
  static_cast<void>(remove_tree(partial));
  return error;
}

Result<> SentTree::lay_folder(const std::string& from, const std::string& to) const {
  errno = 0;
  const std::vector<std::string> names = names_in(from);
  if (names.empty() && errno != 0) return system_failure("cannot read " + from);
  for (const std::string& name : names) {
    auto laid = lay_entry(fmt::format("{}/{}", from, name), fmt::format("{}/{}", to, name));
    if (!laid) return laid;
  }
  return {};
}

Result<> SentTree::lay_entry(const std::string& from, const std::string& to) const {
  struct stat status {};
  if (::lstat(from.c_str(), &status) != 0) return system_failure("cannot read " + from);
  struct stat there {};
  const bool exists = ::lstat(to.c_str(), &there) == 0;
  if (exists && !(S_ISDIR(status.st_mode) && S_ISDIR(there.st_mode))) return {};
  if (S_ISREG(status.st_mode)) return lay_file(from, to, status);
  if (S_ISLNK(status.st_mode)) {
    return copy_link(from, to) ? Result<>{} : system_failure("cannot make " + to);
  }
  if ((exists ? ::chmod(to.c_str(), S_IRWXU) : ::mkdir(to.c_str(), S_IRWXU)) != 0) {
    return system_failure("cannot make " + to);
  }
  if (auto laid = lay_folder(from, to); !laid) return laid;
  if (::chmod(to.c_str(), status.st_mode & ALLPERMS) == 0) return {};
  return system_failure("cannot make " + to);
}

Result<> SentTree::lay_file(const std::string& from, const std::string& to,
                            const struct stat& status) const {
  if (status.st_size > largest_copied_bytes) {
    if (copy_file(from, to, status, Copying::only_by_sharing)) return {};
    // No mode keeps root from writing.
    if (::geteuid() == 0) {
      const auto own = kept_copy(from, status);
      if (!own) return own.error();
      if (::link(own->c_str(), to.c_str()) == 0) return {};
    } else if (::chmod(from.c_str(), status.st_mode & ACCESSPERMS & ~write_bits) == 0 &&
               ::link(from.c_str(), to.c_str()) == 0) {
      return {};
    }
  }
  if (copy_file(from, to, status, Copying::any_way)) return {};
  return system_failure("cannot write " + to);
}

/// It serves one item after another, until one of them changes it.
Result<std::string> SentTree::kept_copy(const std::string& from, const struct stat& status) const {
  std::string path = fmt::format("{}/{}", kept_, status.st_ino);
  struct stat own {};
  if (::lstat(path.c_str(), &own) == 0 && own.st_size == status.st_size &&
      own.st_mode == status.st_mode && own.st_mtim.tv_sec == status.st_mtim.tv_sec &&
      own.st_mtim.tv_nsec == status.st_mtim.tv_nsec) {
    return path;
  }
  ::mkdir(kept_.c_str(), S_IRWXU);
  ::unlink(path.c_str());
  if (copy_file(from, path, status, Copying::any_way)) return path;
  return system_failure("cannot write " + path);
}

}  // namespace mesh::worker
