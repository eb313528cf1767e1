// Syncs a few files each by itself, and many by their file systems.
#include "exec/unsynced_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

namespace mesh {
namespace {

/// Syncing a file system also waits for what others have written to it.
constexpr std::size_t few_files = 32;

}  // namespace

Result<> UnsyncedFiles::add(int folder, const char* name) {
  Descriptor file(::openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) {
    return system_failure(fmt::format("cannot sync {}", name));
  }
  if (file_systems_.contains(status.st_dev)) return {};
  if (files_.size() < few_files) {
    files_.push_back(std::move(file));
  } else {
    file_systems_[status.st_dev] = std::move(file);
  }
  return {};
}

Result<> UnsyncedFiles::sync() {
  const auto file_systems = std::exchange(file_systems_, {});
  const auto files = std::exchange(files_, {});
  for (const auto& [device, file] : file_systems) {
    if (::syncfs(file.get()) != 0) return system_failure("cannot sync the fetched files");
  }
  for (const Descriptor& file : files) {
    // Some file systems have no way to sync a folder.
    if (::fsync(file.get()) != 0 && errno != EINVAL) {
      return system_failure("cannot sync the fetched files");
    }
  }
  return {};
}

}  // namespace mesh
