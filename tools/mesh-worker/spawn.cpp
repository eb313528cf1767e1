// vfork and exec. posix_spawn would add over a hundred system calls to reset signal handlers, and
// a worker that runs commands has none.
#include "spawn.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace mesh::worker {
namespace {

/// Returns only on failure, with errno set.
void become(const SpawnRequest& request) {
  sigset_t none;
  ::sigemptyset(&none);
  // The death signal covers a worker and its member that are killed together. It follows the
  // thread that spawned, and this process has only one.
  if (::setsid() < 0 || ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
      ::dup2(request.out, STDOUT_FILENO) < 0 || ::dup2(request.err, STDERR_FILENO) < 0 ||
      (*request.folder != '\0' && ::chdir(request.folder) != 0) ||
      ::sigprocmask(SIG_SETMASK, &none, nullptr) != 0) {
    return;
  }
  ::execve(request.path, request.arguments, request.environment);
}

}  // namespace

Spawned spawn(const SpawnRequest& request) {
  // The child shares this memory until it has called exec.
  volatile int error = 0;
  const pid_t id = ::vfork();
  if (id == 0) {
    become(request);
    error = errno;
    ::_exit(1);
  }
  if (id < 0) return {.error = errno};
  if (error == 0) return {.id = id};
  ::waitpid(id, nullptr, 0);
  return {.error = error};
}

}  // namespace mesh::worker
