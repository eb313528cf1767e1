// The parent of the process that runs a service's program.
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/boot_time.hpp"
#include "exec/processes.hpp"
#include "exec/use_watch.hpp"
#include "exec/view_file.hpp"
#include "lifeline.hpp"
#include "service/output.hpp"
#include "service/serve.hpp"

namespace mesh::worker {
namespace {

/// Reaps, and says whether the program was among the dead.
bool has_ended(pid_t program, Copy& copy) {
  int status = 0;
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (reaped != program) continue;
    copy.memory.program_status = static_cast<std::uint32_t>(status) + 1;
    return true;
  }
  return false;
}

[[noreturn]] void keep(pid_t program, Copy& copy, Output& output, int child_signals) {
  ::close(view_descriptor);
  output.start();
  UseWatch watch(copy.memory.use, program, UseWatch::Purpose::limit, boot_time());
  while (!has_ended(program, copy) && !watch.advance(boot_time())) {
    // The socket's frames are the program's to read.
    std::array<pollfd, 2> sources{
        {{copy.channel.descriptor(), POLLRDHUP, 0}, {child_signals, POLLIN, 0}}};
    ::poll(sources.data(), sources.size(), watch.timeout_ms(boot_time()));
    signalfd_siginfo signal{};
    if (sources[0].revents != 0) break;
    if (::read(child_signals, &signal, sizeof signal) < 0 && errno != EAGAIN) break;
  }
  if (watch.conclude()) copy.memory.use.out_of_memory = 1;
  kill_descendants();
  output.drain();
  ::_exit(0);
}

/// The runner learns that its worker is dead when the socket closes, so a child that the program
/// forks must not hold it open.
void close_in_forks(int socket) {
  static int inherited = -1;
  inherited = socket;
  ::pthread_atfork(nullptr, nullptr, [] { ::close(std::exchange(inherited, -1)); });
}

}  // namespace

void fork_under_keeper(Copy& copy) {
  Output output(copy);
  const Descriptor child_signals = hear_children();
  const pid_t keeper = ::getpid();
  Lifeline lifeline;
  const pid_t program = child_signals && lifeline.open() ? ::fork() : -1;
  if (program < 0) {
    copy.fail(msg::Trouble::failed, "cannot start a program: " + describe_shortage(errno));
  }
  if (program > 0) keep(program, copy, output, child_signals.get());
  ::setsid();
  lifeline.tie_own_group();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != keeper) ::_exit(1);
  // SIGXFSZ stays blocked, for checkpoints.
  sigset_t children;
  ::sigemptyset(&children);
  ::sigaddset(&children, SIGCHLD);
  ::sigprocmask(SIG_UNBLOCK, &children, nullptr);
  output.become_printer();
  close_in_forks(copy.channel.descriptor());
}

}  // namespace mesh::worker
