// Writes what each descriptor takes, and keeps the rest.
#include "rank_feeds.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "exec/rank_passage.hpp"

namespace mesh::worker {
namespace {

/// A rank that leaves this much of its answers unread is not read either.
constexpr std::size_t max_unread_pmi_bytes = std::size_t{1} << 20U;

}  // namespace

Descriptor RankStdin::open() {
  sigset_t broken_pipe;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  pipe_.reset(ends[1]);
  ::fcntl(ends[1], F_SETFL, O_NONBLOCK);
  return Descriptor{ends[0]};
}

void RankStdin::add(const msg::RankInput& input) {
  if (!pipe_ || ends_) return;
  waiting_.insert(waiting_.end(), input.bytes.begin(), input.bytes.end());
  ends_ = input.ends;
  advance();
}

void RankStdin::advance() {
  if (!pipe_) return;
  const ssize_t written =
      waiting_.empty() ? 0 : ::write(pipe_.get(), waiting_.data(), waiting_.size());
  const bool refused = written < 0 && errno != EAGAIN && errno != EINTR;
  if (written > 0) {
    waiting_.erase(waiting_.begin(), waiting_.begin() + written);
    taken_bytes_ += static_cast<std::uint64_t>(written);
  }
  if (refused || (ends_ && waiting_.empty())) {
    pipe_.reset();
    waiting_ = {};
  }
  if (written > 0 || !pipe_) {
    channel_.send(msg::RankInputTaken{.total = taken_bytes_, .closed = !pipe_});
  }
}

Descriptor PmiSocket::open() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  socket_.reset(ends[0]);
  return Descriptor{ends[1]};
}

void PmiSocket::add(const msg::RankPmi& answer) {
  unanswered_bytes_ = 0;
  if (!socket_) return;
  waiting_.insert(waiting_.end(), answer.bytes.begin(), answer.bytes.end());
  write_waiting();
}

bool PmiSocket::has_room() const {
  return unanswered_bytes_ < max_unanswered_pmi_bytes && waiting_.size() < max_unread_pmi_bytes;
}

pollfd PmiSocket::awaited() const {
  const auto events =
      static_cast<short>((has_room() ? POLLIN : 0) | (waiting_.empty() ? 0 : POLLOUT));
  return {.fd = events == 0 ? -1 : socket_.get(), .events = events};
}

void PmiSocket::advance() {
  write_waiting();
  if (has_room()) pump();
}

void PmiSocket::drain() {
  while (has_room() && pump()) {
  }
}

void PmiSocket::write_waiting() {
  if (waiting_.empty()) return;
  const ssize_t sent =
      ::send(socket_.get(), waiting_.data(), waiting_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent > 0) waiting_.erase(waiting_.begin(), waiting_.begin() + sent);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) waiting_ = {};
}

bool PmiSocket::pump() {
  std::array<std::uint8_t, max_rank_piece_bytes> block;
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
    socket_.reset();
    waiting_ = {};
  }
  if (got <= 0) return false;
  const auto size = static_cast<std::size_t>(got);
  unanswered_bytes_ += size;
  channel_.send(msg::RankPmi{.bytes = to_bytes({block.data(), size})});
  return true;
}

}  // namespace mesh::worker
