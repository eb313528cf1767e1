// The poll loop between a plain socket and a TLS session.
#include "carry.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "schema/api.hpp"

namespace mesh::remote_client {
namespace {

struct CarrySettings {
  static constexpr std::size_t block_bytes = std::size_t{256} << 10U;
  /// A member says something twice a second. Silence is counted in looks, so that a pause of this
  /// process blames nobody.
  static constexpr Duration look = 500ms;
  static constexpr int silent_looks = 10;
};

/// Bytes on their way to one socket.
class Outflow {
 public:
  explicit Outflow(int socket) : socket_(socket) {}

  bool empty() const { return sent_ == bytes_.size(); }
  Bytes& bytes() { return bytes_; }

  /// False once the socket is broken.
  bool push() {
    if (empty()) return true;
    const ByteView rest = ByteView{bytes_}.subspan(sent_);
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN || errno == EINTR;
    sent_ += static_cast<std::size_t>(sent);
    if (empty()) {
      bytes_.clear();
      sent_ = 0;
    }
    return true;
  }

 private:
  int socket_;
  Bytes bytes_;
  std::size_t sent_ = 0;
};

class Carrier {
 public:
  Carrier(int near, OutgoingCall& far) : near_(near), far_(far) {}

  void run() {
    for (int silent = 0; silent < CarrySettings::silent_looks;) {
      if (!take_frames() || !up_.push() || !down_.push()) return;
      std::array events{pollfd{.fd = near_, .events = interest(up_, down_)},
                        pollfd{.fd = far_.socket(), .events = interest(down_, up_)}};
      const int ready =
          ::poll(events.data(), events.size(), static_cast<int>(to_ms(CarrySettings::look)));
      if (ready == 0 && down_.empty()) ++silent;
      if (has_news(events[0]) && !read_near()) return;
      if (!has_news(events[1])) continue;
      if (!read_far()) return;
      silent = 0;
    }
  }

 private:
  static short interest(const Outflow& from_it, const Outflow& to_it) {
    return static_cast<short>((from_it.empty() ? POLLIN : 0) | (to_it.empty() ? 0 : POLLOUT));
  }

  static bool has_news(const pollfd& event) { return (event.revents & ~POLLOUT) != 0; }

  /// Nothing once the socket has closed.
  std::optional<ByteView> read_from(int socket) {
    const ssize_t got = ::recv(socket, block_.data(), block_.size(), MSG_DONTWAIT);
    if (got > 0) return ByteView{block_}.first(static_cast<std::size_t>(got));
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return ByteView{};
    return std::nullopt;
  }

  bool read_near() {
    const auto bytes = read_from(near_);
    if (!bytes || (!bytes->empty() && !far_.session().send(*bytes))) return false;
    const Bytes output = far_.session().take_output();
    up_.bytes().insert(up_.bytes().end(), output.begin(), output.end());
    return true;
  }

  bool read_far() {
    const auto bytes = read_from(far_.socket());
    return bytes && far_.session().receive(*bytes, far_.frames());
  }

  /// A refusal needs no passing on: `mesh` connects again, and hears it then if it still holds.
  bool take_frames() {
    for (;;) {
      const auto next = far_.frames().next();
      if (!next) return false;
      const std::optional<Envelope>& frame = *next;
      if (!frame) return true;
      if (frame->payload.is<msg::Failure>()) return false;
      if (frame->payload.is<msg::Answer>()) append_frame(down_.bytes(), *frame);
    }
  }

  int near_;
  OutgoingCall& far_;
  Outflow up_{far_.socket()};
  Outflow down_{near_};
  Bytes block_ = Bytes(CarrySettings::block_bytes);
};

}  // namespace

void carry(int near, OutgoingCall& far) {
  Carrier(near, far).run();
}

}  // namespace mesh::remote_client
