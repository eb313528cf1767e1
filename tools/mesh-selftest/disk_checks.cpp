// The state folder, and the disk under it.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "base/files.hpp"
#include "base/units.hpp"
#include "host_checks.hpp"
#include "settings.hpp"

namespace mesh::selftest {
namespace {

constexpr const char* use_local_disk = "name a folder on a local disk with --dir";

struct FileSystemKind {
  std::uint32_t magic;
  std::string_view name;
  bool in_memory = false;
};

constexpr std::array<FileSystemKind, 11> unfit_file_systems{{{0x6969, "NFS"},
                                                             {0xff534d42, "SMB"},
                                                             {0xfe534d42, "SMB"},
                                                             {0x0bd00bd0, "Lustre"},
                                                             {0x47504653, "GPFS"},
                                                             {0x19830326, "BeeGFS"},
                                                             {0x00c36400, "CephFS"},
                                                             {0x01021997, "9p"},
                                                             {0x65735546, "FUSE"},
                                                             {0x01021994, "tmpfs", true},
                                                             {0x858458f6, "ramfs", true}}};

/// The state folder, or the nearest one above it that exists, in which a member would make it.
std::string existing_folder(const Subject& subject) {
  std::filesystem::path path = subject.place().folder.root;
  while (!cli::exists(path) && path.has_relative_path()) path = path.parent_path();
  return path;
}

std::optional<Verdict> unusable_identity(const Subject& subject) {
  if (!subject.identity) {
    return failed(subject.identity.error().message,
                  "use the mesh that wrote it, or join with a new --dir");
  }
  const msg::Identity& identity = *subject.identity;
  const std::string rejoin = "join as a new member, with `mesh-node --join` and a new token";
  if (identity.removed) return failed(identity.name + " was removed from its fleet", rejoin);
  if (identity.copied) return failed("this is a copy of the folder of " + identity.name, rejoin);
  if (identity.damage.empty()) return std::nullopt;
  return failed(identity.damage, fmt::format("run `mesh remove {}` on another member; then {}",
                                             identity.name, rejoin));
}

std::optional<Verdict> unfit_file_system(const std::string& folder) {
  struct statfs mount {};
  if (::statfs(folder.c_str(), &mount) != 0) return std::nullopt;
  for (const FileSystemKind& kind : unfit_file_systems) {
    if (static_cast<std::uint32_t>(mount.f_type) != kind.magic) continue;
    return warned(fmt::format("{} is on {}, so {}", folder, kind.name,
                              kind.in_memory ? "a reboot loses the member and all that it stored"
                                             : "the member stalls whenever that server does, and "
                                               "its locks and syncs may not hold"),
                  use_local_disk);
  }
  if ((mount.f_flags & ST_NOEXEC) == 0) return std::nullopt;
  return warned(folder + " is mounted noexec, so programs and sent files cannot run from it",
                "mount it with exec, or name another folder with --dir");
}

Result<std::vector<Duration>> time_syncs(const std::string& folder) {
  std::string path = folder + "/.mesh-selftest-XXXXXX";
  const Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) return system_failure("cannot write in " + folder);
  ::unlink(path.c_str());
  const std::string page(4096, 'x');
  std::vector<Duration> times;
  const Instant deadline = cli::now() + host_bounds.syncing;
  // Three at least, so that one hiccup is not the median.
  while (times.size() < 3 || (times.size() < host_bounds.syncs && cli::now() < deadline)) {
    const Instant began = cli::now();
    if (!write_all(file.get(), as_bytes(page)) || ::fdatasync(file.get()) != 0) {
      return system_failure("cannot sync a file in " + folder);
    }
    times.push_back(cli::now() - began);
  }
  std::sort(times.begin(), times.end());
  return times;
}

}  // namespace

Verdict check_folder(const Subject& subject) {
  const cli::Place& place = subject.place();
  const std::string folder = existing_folder(subject);
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    return failed(folder + " is not a folder", "name another with --dir");
  }
  const bool own = !place.foreign && !(place.service && ::geteuid() != 0);
  if (own && ::access(folder.c_str(), W_OK | X_OK) != 0) {
    return failed(fmt::format("cannot write in {}: {}", folder, errno_text(errno)),
                  "make it writable for this user, or name another folder with --dir");
  }
  if (auto verdict = unusable_identity(subject)) return *verdict;
  if (folder == place.folder.root && (status.st_mode & S_IWOTH) != 0) {
    return warned("any user can change " + folder + ", and so take over its member",
                  "run `chmod go-w` on it");
  }
  if (auto verdict = unfit_file_system(folder)) return *verdict;
  const std::string& name = subject.identity->name;
  return passed(place.folder.root + (place.remote   ? " holds a login, and no member"
                                     : !own         ? " is another user's"
                                     : name.empty() ? " is new"
                                                    : " holds the member " + name));
}

Verdict check_room(const Subject& subject) {
  const std::string folder = existing_folder(subject);
  struct statfs disk {};
  if (::statfs(folder.c_str(), &disk) != 0) {
    return failed(system_failure("cannot look at " + folder).message, use_local_disk);
  }
  const std::uint64_t room = disk.f_bavail * static_cast<std::uint64_t>(disk.f_frsize);
  const std::string detail = fmt::format("{} free in {}", format_size(room), folder);
  const std::string fix = "delete files there, such as with `mesh forget`, or use another --dir";
  if (room < host_bounds.least_room_bytes) return failed("only " + detail, fix);
  // Some file systems count no inodes.
  if (disk.f_files > 0 && disk.f_ffree < host_bounds.least_inodes) {
    return failed(fmt::format("{}, but only {} inodes", detail, disk.f_ffree), fix);
  }
  return room < host_bounds.ample_room_bytes ? warned("only " + detail, fix) : passed(detail);
}

Verdict check_sync(const Subject& subject) {
  const std::string folder = existing_folder(subject);
  if (::access((folder + "/.").c_str(), W_OK) != 0) {
    return skipped("this user cannot write in " + folder);
  }
  const auto times = time_syncs(folder);
  if (!times) return failed(times.error().message, "see `dmesg`, or use another disk with --dir");
  const Duration median = (*times)[times->size() / 2];
  const std::string detail =
      fmt::format("a sync takes {}, and the slowest of {} took {}", format_duration(median),
                  times->size(), format_duration(times->back()));
  const std::string fix = "name a folder on a faster or quieter disk with --dir";
  if (median >= host_bounds.hopeless_sync)
    return failed(detail + "; a voter would fall behind", fix);
  if (median >= host_bounds.slow_sync) return warned(detail + "; every submit waits for one", fix);
  return passed(detail);
}

}  // namespace mesh::selftest
