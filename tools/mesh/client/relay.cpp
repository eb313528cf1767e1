// The poll loop of one forwarded connection.
#include "client/relay.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/bytes.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;

/// One direction.
class Flow {
 public:
  Flow(int from, int to) : from_(from), to_(to) {}

  bool ended() const { return ended_; }
  /// Whether its source was reset, and did not just finish.
  bool reset() const { return reset_; }

  pollfd awaited() const {
    if (ended_) return {.fd = -1};
    return unsent_.empty() ? pollfd{.fd = from_, .events = POLLIN}
                           : pollfd{.fd = to_, .events = POLLOUT};
  }

  void advance() {
    if (unsent_.empty()) receive();
    if (unsent_.empty()) return;
    const ssize_t sent = ::send(to_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) unsent_ = unsent_.subspan(static_cast<std::size_t>(sent));
    // What the receiver wrote before it went is still due to the other side.
    if (sent < 0 && errno != EAGAIN && errno != EINTR) ended_ = true;
  }

 private:
  void receive() {
    const ssize_t got = ::recv(from_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got > 0) unsent_ = ByteView{buffer_}.first(static_cast<std::size_t>(got));
    if (got == 0) ::shutdown(to_, SHUT_WR);
    ended_ = got <= 0;
    reset_ = got < 0;
  }

  int from_;
  int to_;
  Bytes buffer_ = Bytes(buffer_bytes);
  ByteView unsent_;
  bool ended_ = false;
  bool reset_ = false;
};

}  // namespace

void relay(int near, int far) {
  Flow out(near, far);
  Flow back(far, near);
  while (!(out.ended() && back.ended()) && !out.reset() && !back.reset()) {
    std::array<pollfd, 2> events{out.awaited(), back.awaited()};
    if (::poll(events.data(), events.size(), -1) < 0 && errno != EINTR) return;
    if (events[0].revents != 0) out.advance();
    if (events[1].revents != 0) back.advance();
  }
}

}  // namespace mesh::cli
