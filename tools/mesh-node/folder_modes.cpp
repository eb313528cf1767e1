// Closes the member's own files, and then lets others pass through its folder.
#include "folder_modes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.hpp"

namespace mesh {
namespace {

constexpr mode_t others_rights = S_IRWXG | S_IRWXO;
constexpr mode_t others_passage = S_IXGRP | S_IXOTH;

/// What is missing, or is a link, is left alone.
Result<> change_mode(const std::string& path, mode_t taken, mode_t given) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return {};
  const mode_t present = status.st_mode & ALLPERMS;
  const mode_t wanted = (present & ~taken) | given;
  if (wanted == present || ::chmod(path.c_str(), wanted) == 0) return {};
  return system_failure("cannot set the mode of " + path);
}

void warn_if_others_write(const StateFolder& folder) {
  struct stat status {};
  if (::stat(folder.root.c_str(), &status) != 0) return;
  if (status.st_uid == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return;
  log::warning(
      "users other than root can change {}, and so take over this member; run `chown root` and "
      "`chmod go-w` on it",
      folder.root);
}

}  // namespace

Result<> open_folder_to_users(const StateFolder& folder) {
  if (::geteuid() != 0) return {};
  // All are made private, but one that was copied or restored here may not be.
  for (const std::string& path :
       {folder.identity(), folder.lock(), folder.peers(), folder.database(),
        folder.database() + "-wal", folder.database() + "-shm", folder.segments(), folder.blobs(),
        folder.log(), folder.root + "/web", folder.root + "/trace",
        folder.root + "/shell_history"}) {
    if (auto closed = change_mode(path, others_rights, 0); !closed) return closed;
  }
  warn_if_others_write(folder);
  // The other members of a local fleet have their folders there.
  if (auto opened = change_mode(folder.root + "/local", 0, others_passage); !opened) return opened;
  return change_mode(folder.root, 0, others_passage);
}

}  // namespace mesh
