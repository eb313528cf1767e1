// Preloaded into `mesh selftest`, it gives this host the ailments that a test cannot cause.
//
// AILING_ROOT is a folder whose files stand in for those of their paths. The other variables are
// numbers, each named where it is read.
#include <fcntl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/timex.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <optional>
#include <string>

namespace {

std::optional<long> ailment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional{std::strtol(value, nullptr, 0)};
}

std::string stand_in_for(const char* path) {
  const char* root = std::getenv("AILING_ROOT");
  if (root == nullptr || *path != '/') return path;
  const std::string other = std::string{root} + path;
  return ::access(other.c_str(), F_OK) == 0 ? other : path;
}

int open_stand_in(int folder, const char* path, int flags, va_list rest) {
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  return static_cast<int>(::syscall(SYS_openat, folder, stand_in_for(path).c_str(), flags, mode));
}

}  // namespace

// Each has a name of its own here, and the C library's for the loader.
#pragma GCC visibility push(default)
extern "C" {
int ailing_open(const char* path, int flags, ...) __asm__("open");
int ailing_openat(int folder, const char* path, int flags, ...) __asm__("openat");
int ailing_statfs(const char* path, struct statfs* disk) __asm__("statfs");
int ailing_fdatasync(int file) __asm__("fdatasync");
int ailing_adjtimex(timex* state) __asm__("adjtimex");
}
#pragma GCC visibility pop

int ailing_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_stand_in(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int ailing_openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_stand_in(folder, path, flags, rest);
  va_end(rest);
  return file;
}

int ailing_statfs(const char* path, struct statfs* disk) {
  if (::syscall(SYS_statfs, path, disk) != 0) return -1;
  disk->f_type = ailment("AILING_TYPE").value_or(disk->f_type);
  disk->f_flags = ailment("AILING_FLAGS").value_or(disk->f_flags);
  if (const auto mib = ailment("AILING_FREE_MIB")) disk->f_bavail = (*mib << 20) / disk->f_frsize;
  if (const auto inodes = ailment("AILING_INODES")) disk->f_files = disk->f_ffree = *inodes;
  return 0;
}

int ailing_fdatasync(int file) {
  if (const auto error = ailment("AILING_SYNC_ERRNO")) {
    errno = static_cast<int>(*error);
    return -1;
  }
  if (const auto ms = ailment("AILING_SYNC_MS"))
    return ::usleep(static_cast<useconds_t>(*ms * 1000));
  return static_cast<int>(::syscall(SYS_fdatasync, file));
}

int ailing_adjtimex(timex* state) {
  state->status = static_cast<int>(ailment("AILING_CLOCK").value_or(0));
  return TIME_OK;
}
