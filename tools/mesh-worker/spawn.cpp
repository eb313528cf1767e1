// vfork and exec. posix_spawn would add over a hundred system calls to reset signal handlers, and
// a worker that runs commands has none.
#include "spawn.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "lifeline.hpp"

namespace mesh::worker {
namespace {

/// Returns only on failure, with errno set.
void become(const SpawnRequest& request, const Lifeline& lifeline) {
  sigset_t none;
  ::sigemptyset(&none);
  if (::setsid() < 0 || !lifeline.tie_own_group() || ::dup2(request.out, STDOUT_FILENO) < 0 ||
      ::dup2(request.err, STDERR_FILENO) < 0 ||
      (request.on_terminal &&
       (::dup2(request.out, STDIN_FILENO) < 0 || ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)) ||
      (request.in >= 0 && ::dup2(request.in, STDIN_FILENO) < 0) ||
      (request.extra >= 0 && (::dup2(request.extra, SpawnRequest::extra_number) < 0 ||
                              ::fcntl(SpawnRequest::extra_number, F_SETFD, 0) != 0)) ||
      (*request.folder != '\0' && ::chdir(request.folder) != 0) ||
      ::sigprocmask(SIG_SETMASK, &none, nullptr) != 0) {
    return;
  }
  ::execve(request.path, request.arguments, request.environment);
}

}  // namespace

bool is_text_file(const std::string& path) {
  const auto file = open_file(path, O_RDONLY);
  const auto head = file ? read_at(file->get(), 0, 256) : file.error();
  return head && as_text(*head).find('\0') == std::string_view::npos;
}

Spawned spawn(const SpawnRequest& request) {
  static Lifeline lifeline;
  if (!lifeline.open()) return {.error = errno};
  // The child shares this memory until it has called exec.
  volatile int error = 0;
  // NOLINTNEXTLINE(bugprone-unsafe-functions): the child makes only system calls, and then execs.
  const pid_t id = ::vfork();
  if (id == 0) {
    become(request, lifeline);
    error = errno;
    ::_exit(1);
  }
  if (id < 0) return {.error = errno};
  if (error == 0) return {.id = id};
  ::waitpid(id, nullptr, 0);
  return {.error = error};
}

}  // namespace mesh::worker
