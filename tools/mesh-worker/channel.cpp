// Blocking frames to and from the worker actor.
#include "channel.hpp"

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

void Channel::send(Payload payload, std::uint64_t tag) {
  Bytes frame;
  append_frame(frame, {.tag = tag, .payload = std::move(payload)});
  for (ByteView rest = frame; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) leave(socket_lost);
    if (sent > 0) rest = rest.subspan(static_cast<std::size_t>(sent));
  }
}

void Channel::refuse(msg::Refusal refusal, std::string why) {
  send(msg::WorkerRefused{.refusal = refusal, .why = std::move(why)});
  leave(0);
}

void Channel::read(bool wait) {
  std::array<std::uint8_t, 16384> block;
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), wait ? 0 : MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) leave(socket_lost);
  if (got > 0) frames_.feed({block.data(), static_cast<std::size_t>(got)});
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
