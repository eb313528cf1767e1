// An actor that also owns stream sockets. All of them share the member's one I/O thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/actor.hpp"
#include "base/descriptor.hpp"

namespace mesh {

/// Never reused within an actor, so a timer may name one. Calls on one that has closed do nothing.
enum class Connection : std::uint64_t { none = 0 };

/// What the shell does for a SocketActor. Unlike effects, these calls act at once.
class Sockets {
 public:
  Sockets() = default;
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  virtual ~Sockets() = default;

  /// Takes a socket that is connected, or is connecting without blocking.
  virtual Connection adopt(Descriptor socket) = 0;
  /// Takes a listening socket.
  virtual void listen(Descriptor socket) = 0;

  /// Never blocks and never refuses: the caller bounds `unsent`.
  virtual void write(Connection connection, ByteView bytes) = 0;
  virtual std::size_t unsent(Connection connection) const = 0;

  virtual void pause_reading(Connection connection) = 0;
  virtual void resume_reading(Connection connection) = 0;

  /// After what is unsent has gone. Neither this nor `abort` calls `on_closed`.
  virtual void close(Connection connection) = 0;
  /// At once, even if the peer has stalled.
  virtual void abort(Connection connection) = 0;

  /// For socket options; -1 once closed.
  virtual int descriptor(Connection connection) const = 0;
};

class SocketActor : public Actor {
 public:
  void attach(Sockets& sockets) { sockets_ = &sockets; }

  virtual void on_accepted(Connection /*connection*/, Context& /*context*/) {}
  virtual void on_data(Connection connection, ByteView bytes, Context& context) = 0;
  /// Bytes that had to wait have gone, so `unsent` has fallen.
  virtual void on_sent(Connection /*connection*/, Context& /*context*/) {}
  virtual void on_closed(Connection connection, Context& context) = 0;

 protected:
  Sockets& sockets() const { return *sockets_; }

 private:
  Sockets* sockets_ = nullptr;
};

}  // namespace mesh
