// The parent of the tests, which a crash or a hang in the driver does not reach.
#include "keeper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/units.hpp"
#include "client/local_member.hpp"
#include "exec/processes.hpp"
#include "settings.hpp"
#include "show/interrupt.hpp"

namespace mesh::selftest {
namespace {

Result<int> await_child(pid_t child, const sigset_t& signals) {
  const Instant deadline = cli::now() + settings.whole_run;
  while (cli::now() < deadline) {
    const timespec left{(deadline - cli::now()) / 1s + 1, 0};
    const int signal = ::sigtimedwait(&signals, nullptr, &left);
    if (signal > 0 && signal != SIGCHLD) return cli::exit_interrupted;
    int status = 0;
    if (::waitpid(child, &status, WNOHANG) != child) continue;
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    return failure("the tests ended early: {}", describe_ending(status));
  }
  return failure("the tests did not end in {}; see whether `nvidia-smi` answers",
                 format_duration(settings.whole_run));
}

/// A process that is stuck in the driver may never go.
void kill_all() {
  const Instant deadline = cli::now() + settings.burial;
  for (pid_t reaped = 0; reaped >= 0 && cli::now() < deadline;) {
    for (const pid_t child : children_of(::getpid()).value_or(std::vector<pid_t>{})) {
      ::kill(child, SIGKILL);
    }
    reaped = ::waitpid(-1, nullptr, WNOHANG);
    if (reaped == 0) cli::nap(5ms);
  }
}

}  // namespace

Result<int> run_kept(const std::function<int(const std::string& folder)>& tests) {
  sigset_t signals;
  sigset_t before;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) ::sigaddset(&signals, signal);
  std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &signals, &before);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  const char* base = std::getenv("TMPDIR");
  std::string folder =
      fmt::format("{}/mesh-selftest-XXXXXX", base == nullptr || *base != '/' ? "/tmp" : base);
  if (::mkdtemp(folder.data()) == nullptr) {
    return failure("{}; name another folder in TMPDIR",
                   system_failure("cannot make " + folder).message);
  }
  const pid_t keeper = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(::getppid() == keeper ? tests(folder) : 1);
  }
  Result<int> ended =
      child < 0 ? system_failure("cannot start the tests") : await_child(child, signals);
  kill_all();
  std::error_code error;
  std::filesystem::remove_all(folder, error);
  if (error && ended) return failure("cannot remove {}: {}", folder, error.message());
  return ended;
}

}  // namespace mesh::selftest
