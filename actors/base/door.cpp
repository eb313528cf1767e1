// A CAF doorman over accept4.
#include "base/door.hpp"

#include <sys/socket.h>

#include <caf/io/network/acceptor.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#include <cerrno>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/scribe.hpp"

namespace mesh {
namespace {

namespace network = caf::io::network;

/// Callers wait in the socket's backlog meanwhile.
constexpr auto door_rest = std::chrono::milliseconds{100};

class Door final : public caf::io::doorman {
 public:
  Door(caf::io::broker& broker, int listener)
      : doorman(caf::io::accept_handle::from_int(listener)),
        broker_(broker),
        bell_(*this, static_cast<network::default_multiplexer&>(broker.backend()), listener) {}

  bool new_connection() override {
    if (detached()) return false;
    const int socket = ::accept4(bell_.fd(), nullptr, nullptr, SOCK_CLOEXEC);
    if (socket >= 0) {
      starved_ = false;
      return doorman::new_connection(&bell_.backend(), add_connection(broker_, Descriptor{socket}));
    }
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return true;
    if (!std::exchange(starved_, true)) {
      log::warning("{}; callers wait until there is room (see `ulimit -n`)",
                   system_failure("cannot accept a connection").message);
    }
    halt();
    broker_.delayed_send(&broker_, door_rest, caf::io::acceptor_passivated_msg{hdl()});
    return true;
  }

  void launch() override { bell_.start(this); }
  void add_to_loop() override { bell_.activate(this); }
  void remove_from_loop() override { bell_.passivate(); }
  void graceful_shutdown() override { detach(&bell_.backend(), false); }
  std::string addr() const override { return {}; }
  std::uint16_t port() const override { return 0; }

 private:
  /// Owns the socket, and hears from the I/O loop when somebody calls.
  class Bell final : public network::acceptor {
   public:
    Bell(Door& door, network::default_multiplexer& loop, int listener)
        : acceptor(loop, listener), door_(door) {}

    void handle_event(network::operation operation) override {
      if (operation == network::operation::read) door_.new_connection();
    }

   private:
    Door& door_;
  };

  caf::io::broker& broker_;
  Bell bell_;
  bool starved_ = false;
};

}  // namespace

void add_door(caf::io::broker& broker, Descriptor listener) {
  broker.add_doorman(caf::make_counted<Door>(broker, listener.release()));
}

}  // namespace mesh
