// Frames to and from the actor that started this process.
#include "channel.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/time.hpp"
#include "exec/processes.hpp"

namespace mesh::worker {
namespace {

/// The exit code when the socket fails, which only a program that closed it lets anyone see.
constexpr int socket_lost = 125;
/// What outlasts this is stuck in the kernel or is another user's, and waiting would not help.
constexpr Duration longest_kill = 5s;
constexpr int most_blocks_at_once = 128;

bool has_children() {
  pid_t reaped = 0;
  do {
    reaped = ::waitpid(-1, nullptr, WNOHANG);
  } while (reaped > 0);
  return reaped == 0;
}

}  // namespace

void kill_descendants() {
  const auto deadline = std::chrono::steady_clock::now() + longest_kill;
  while (has_children() && std::chrono::steady_clock::now() < deadline) {
    signal_descendants(SIGKILL);
    std::this_thread::sleep_for(1ms);
  }
}

void leave(int exit_code) {
  kill_descendants();
  ::_exit(exit_code);
}

Descriptor hear_children() {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGCHLD);
  Descriptor signals(::signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK));
  ::sigaddset(&blocked, SIGXFSZ);
  ::sigprocmask(SIG_BLOCK, &blocked, nullptr);
  return signals;
}

void Channel::send(Payload payload, std::uint64_t tag) {
  append_frame(outbox_, {.tag = tag, .payload = std::move(payload)});
  flush(true);
}

void Channel::post(Payload payload, std::uint64_t tag) {
  const auto gone = static_cast<std::ptrdiff_t>(std::exchange(sent_, 0));
  outbox_.erase(outbox_.begin(), outbox_.begin() + gone);
  append_frame(outbox_, {.tag = tag, .payload = std::move(payload)});
  flush(false);
}

void Channel::flush(bool wait) {
  while (unsent() > 0) {
    const ssize_t sent =
        ::send(socket_.get(), &outbox_[sent_], unsent(), MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT));
    if (sent < 0 && errno == EAGAIN && !wait) return;
    if (sent < 0 && errno != EINTR) leave(socket_lost);
    if (sent > 0) sent_ += static_cast<std::size_t>(sent);
  }
  outbox_.clear();
  sent_ = 0;
}

void Channel::refuse(msg::Refusal refusal, std::string why) {
  send(msg::WorkerRefused{.refusal = refusal, .why = std::move(why)});
  leave(0);
}

bool Channel::read(bool wait) {
  std::array<std::uint8_t, 16384> block;
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), wait ? 0 : MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) leave(socket_lost);
  if (got > 0) frames_.feed({block.data(), static_cast<std::size_t>(got)});
  return got == static_cast<ssize_t>(block.size());
}

void Channel::read_all() {
  // A sender that never pauses must not keep this process from its other duties.
  for (int blocks = 0; blocks < most_blocks_at_once && read(false); ++blocks) {
  }
}

void Channel::leave_if_closed() const {
  pollfd socket{socket_.get(), POLLRDHUP, 0};
  if (::poll(&socket, 1, 0) > 0) leave(socket_lost);
}

std::optional<Envelope> Channel::next() {
  auto frame = frames_.next();
  if (!frame) leave(socket_lost);
  return std::move(*frame);
}

Envelope Channel::await() {
  while (true) {
    if (auto frame = next()) return std::move(*frame);
    read(true);
  }
}

}  // namespace mesh::worker
