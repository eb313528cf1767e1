// Moves a TLS session's bytes over a socket, under a deadline.
#include "net/outgoing_call.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/sha256.hpp"
#include "net/endpoint.hpp"

namespace mesh {

using Clock = std::chrono::steady_clock;

Result<> OutgoingCall::open(const std::string& address, Duration timeout) {
  DialOutcome dialled = dial_and_wait(address, timeout);
  if (!dialled.socket) return unavailable("{}", dialled.why);
  socket_ = std::move(dialled.socket);
  // The last bytes of a request must not wait for the acknowledgement of the first.
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  deadline_ = Clock::now() + timeout;
  while (!session_.established()) {
    if (auto moved = exchange(); !moved) return moved;
  }
  return {};
}

bool OutgoingCall::is_member_under(const std::string& authority) const {
  const std::vector<Certificate> chain = session_.peer_chain();
  return peer().member != MemberId::none &&
         std::any_of(chain.begin(), chain.end(), [&](const Certificate& one) {
           return sha256(one.der()) == authority && chain.front().signed_by(one);
         });
}

Result<Payload> OutgoingCall::ask(const Payload& request, Duration timeout) {
  Bytes frame;
  append_frame(frame, {.to = local(Role::link), .payload = request});
  if (const auto sent = session_.send(frame); !sent) return sent.error();
  deadline_ = Clock::now() + timeout;
  frames_.set_limit(max_frame_bytes);
  for (;;) {
    if (const auto moved = exchange(); !moved) return moved.error();
    const auto next = frames_.next();
    if (!next) return next.error();
    if (const std::optional<Envelope>& answer = *next) return answer->payload;
  }
}

bool OutgoingCall::wait_for(short events) const {
  pollfd wanted{.fd = socket_.get(), .events = events};
  const std::uint64_t left_ms = to_ms(deadline_ - Clock::now());
  return left_ms > 0 && ::poll(&wanted, 1, static_cast<int>(left_ms)) == 1;
}

/// Sends what is waiting, then reads once.
Result<> OutgoingCall::exchange() {
  const Bytes output = session_.take_output();
  for (ByteView rest = output; !rest.empty();) {
    if (!wait_for(POLLOUT)) return unavailable("it does not answer");
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0) return unavailable("{}", errno_text(errno));
    rest = rest.subspan(static_cast<std::size_t>(sent));
  }
  if (!wait_for(POLLIN)) return unavailable("it does not answer");
  std::array<std::uint8_t, 16384> block{};
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), 0);
  if (got <= 0) return unavailable("it closed the connection");
  return session_.receive({block.data(), static_cast<std::size_t>(got)}, frames_);
}

}  // namespace mesh
