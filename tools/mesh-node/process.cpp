// The system calls that set the process up and end it.
#include "process.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/files.hpp"
#include "base/log.hpp"

namespace mesh {
namespace {

/// By default each thread gets an arena of its own, and keeps its own peak for ever.
constexpr int malloc_arenas = 2;
/// A window of 1 MiB chunks is made and freed all the time during a copy. By default its pages go
/// back to the kernel in between, and faulting them in again takes a tenth of the copy's time.
constexpr int malloc_mapped_from_bytes = 4 << 20;
constexpr int malloc_kept_bytes = 16 << 20;

}  // namespace

std::uint64_t set_up_process() {
  ::mallopt(M_ARENA_MAX, malloc_arenas);
  ::mallopt(M_MMAP_THRESHOLD, malloc_mapped_from_bytes);
  ::mallopt(M_TRIM_THRESHOLD, malloc_kept_bytes);
  std::signal(SIGPIPE, SIG_IGN);
  // Past `ulimit -f` a write should fail, as on a full disk, and not end the member.
  std::signal(SIGXFSZ, SIG_IGN);
  // A parent that ignored it would have the kernel discard every child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
  // The processes of a worker that is killed come here, where they can be found and ended.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // It is a secret, and workers inherit the environment.
  ::unsetenv("MESH_JOIN");

  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t original = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return original;
}

void signal_ready(int descriptor) {
  const Descriptor ready(descriptor);
  if (ready && !write_all(ready.get(), as_bytes("\n"))) log::debug("nobody waits for this member");
}

Ending::Ending() : reported_(::eventfd(0, EFD_CLOEXEC)) {
  sigset_t stops;
  ::sigemptyset(&stops);
  ::sigaddset(&stops, SIGTERM);
  ::sigaddset(&stops, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  signals_.reset(::signalfd(-1, &stops, SFD_CLOEXEC));
}

void Ending::report(const std::string& failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = failure;
  ::eventfd_write(reported_.get(), 1);
}

Result<> Ending::wait(const std::function<void()>& stop) {
  if (!signals_ || !reported_) return failure("out of descriptors; raise `ulimit -n`");
  bool stopping = false;
  for (;;) {
    std::array wanted{pollfd{.fd = reported_.get(), .events = POLLIN},
                      pollfd{.fd = signals_.get(), .events = POLLIN}};
    if (::poll(wanted.data(), wanted.size(), -1) <= 0) continue;
    if (wanted[0].revents != 0) break;
    signalfd_siginfo signal{};
    if (::read(signals_.get(), &signal, sizeof signal) < 0) continue;
    if (std::exchange(stopping, true)) {
      log::warning("stopping at once");
      return {};
    }
    log::info("stopping");
    stop();
  }
  const std::lock_guard lock(mutex_);
  const std::string why = failure_.value_or("");
  return why.empty() ? Result<>{} : failure("{}", why);
}

}  // namespace mesh
