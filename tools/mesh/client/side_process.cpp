// Forks, and leaves the child nothing that would keep a reader or a member waiting.
#include "client/side_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

namespace mesh::cli {
namespace {

constexpr int childs_pipe = STDERR_FILENO + 1;

[[noreturn]] void run_child(int pipe, const std::function<void(Hearing&)>& task) {
  ::dup2(pipe, childs_pipe);
  ::closefrom(childs_pipe + 1);
  ::close(STDOUT_FILENO);
  // It takes the lowest free number, which is stdout's.
  const Descriptor nowhere(::open("/dev/null", O_WRONLY));
  Hearing hearing(childs_pipe);
  task(hearing);
  ::_exit(0);
}

}  // namespace

std::optional<std::uint32_t> Hearing::next(Duration wait, int other) {
  std::array<pollfd, 2> events{{{pipe_, POLLIN, 0}, {other, POLLIN, 0}}};
  const std::uint64_t wait_ms = to_ms(std::min<Duration>(wait, 24h) + 999us);
  ::poll(events.data(), events.size(), static_cast<int>(wait_ms));
  other_is_ready_ = events[1].revents != 0;
  if (events[0].revents == 0) return std::nullopt;
  std::uint32_t number = 0;
  const ssize_t got = ::read(pipe_, &number, sizeof number);
  ended_ = got == 0;
  return got > 0 ? std::optional{number} : std::nullopt;
}

Result<SideProcess> SideProcess::start(const std::function<void(Hearing&)>& task) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return system_failure("cannot make a pipe");
  }
  const Descriptor childs(ends[0]);
  SideProcess side;
  side.pipe_.reset(ends[1]);
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  const pid_t child = ::fork();
  if (child == 0) run_child(childs.get(), task);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) return system_failure("cannot start a process");
  side.process_ = child;
  return side;
}

SideProcess::SideProcess(SideProcess&& other) noexcept {
  *this = std::move(other);
}

SideProcess& SideProcess::operator=(SideProcess&& other) noexcept {
  std::swap(process_, other.process_);
  std::swap(pipe_, other.pipe_);
  return *this;
}

SideProcess::~SideProcess() {
  // Where SIGCHLD is ignored, one that has ended is gone, and its id may be another's.
  if (process_ == 0 || ::waitpid(process_, nullptr, WNOHANG) != 0) return;
  ::kill(process_, SIGKILL);
  while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void SideProcess::tell(std::uint32_t number) const {
  const int before = errno;
  [[maybe_unused]] const ssize_t written = ::write(pipe_.get(), &number, sizeof number);
  errno = before;
}

void SideProcess::let_go() {
  process_ = 0;
  pipe_.reset();
}

}  // namespace mesh::cli
