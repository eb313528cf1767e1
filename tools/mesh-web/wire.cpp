// Reads and writes with deadlines. The TLS handshake happens within the first read.
#include "wire.hpp"

#include <poll.h>

#include <algorithm>

#include "client/local_member.hpp"
#include "settings.hpp"

namespace mesh::web {
namespace {

/// A socket that is closed with unread input is reset, which can destroy the answer on its way.
constexpr Duration linger = 1s;

bool await(int socket, short events, Instant deadline) {
  pollfd wanted{.fd = socket, .events = events};
  const Duration left = deadline - cli::now();
  return left > 0s && ::poll(&wanted, 1, static_cast<int>(to_ms(left + 1ms))) != 0;
}

}  // namespace

Wire::Wire(int socket, SSL_CTX* tls) : socket_(socket), tls_(nullptr, ::SSL_free) {
  if (tls == nullptr) return;
  tls_.reset(::SSL_new(tls));
  broken_ = !tls_ || ::SSL_set_fd(tls_.get(), socket) != 1;
  if (!broken_) ::SSL_set_accept_state(tls_.get());
}

void Wire::expect_request() {
  allowance_ = settings.max_request_bytes;
  request_deadline_ = cli::now() + settings.request_time;
}

void Wire::finish() {
  if (broken_) return;
  if (tls_) ::SSL_shutdown(tls_.get());
  ::shutdown(socket_, SHUT_WR);
  const Instant deadline = cli::now() + linger;
  while (await(socket_, POLLIN, deadline) && ::read(socket_, buffer_.data(), buffer_.size()) > 0) {
  }
}

bool Wire::has_hung_up() const {
  pollfd state{.fd = socket_, .events = POLLRDHUP};
  return broken_ || ::poll(&state, 1, 0) > 0;
}

template <class Step>
std::size_t Wire::persist(short direction, Instant deadline, Step step) {
  while (!broken_) {
    ::ERR_clear_error();
    const ssize_t moved = step();
    if (moved > 0) return static_cast<std::size_t>(moved);
    bool again = moved < 0 && (errno == EAGAIN || errno == EINTR);
    if (tls_) {
      const int why = ::SSL_get_error(tls_.get(), static_cast<int>(moved));
      again = why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE;
      direction = why == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    }
    broken_ = !again || !await(socket_, direction, deadline);
  }
  return 0;
}

ssize_t Wire::read(char* into, std::size_t size) {
  if (allowance_ == 0) return -1;
  if (unread_.empty()) {
    unread_ = {buffer_.data(), persist(POLLIN, request_deadline_, [this]() -> ssize_t {
                 return tls_ ? ::SSL_read(tls_.get(), buffer_.data(), sizeof buffer_)
                             : ::read(socket_, buffer_.data(), buffer_.size());
               })};
  }
  if (unread_.empty()) return -1;
  const std::size_t taken = unread_.copy(into, std::min(size, allowance_));
  unread_.remove_prefix(taken);
  allowance_ -= taken;
  return static_cast<ssize_t>(taken);
}

ssize_t Wire::write(const char* from, std::size_t size) {
  constexpr std::size_t largest_step = std::size_t{1} << 20U;
  const Instant deadline = cli::now() + settings.write_time;
  for (std::string_view left{from, size}; !left.empty() && !broken_;) {
    const std::size_t part = std::min(left.size(), largest_step);
    left.remove_prefix(persist(POLLOUT, deadline, [&]() -> ssize_t {
      return tls_ ? ::SSL_write(tls_.get(), left.data(), static_cast<int>(part))
                  : ::send(socket_, left.data(), part, MSG_NOSIGNAL);
    }));
  }
  return broken_ ? -1 : static_cast<ssize_t>(size);
}

}  // namespace mesh::web
