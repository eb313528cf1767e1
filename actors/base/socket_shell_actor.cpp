// The shells on the I/O thread, which are CAF brokers: for actors with sockets, and for relays.
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <vector>

#include "base/door.hpp"
#include "base/scribe.hpp"
#include "base/shell_actor.hpp"
#include "base/socket_actor.hpp"

namespace mesh {
namespace {

using caf::io::connection_handle;

/// CAF clears the whole buffer for every read. So it is small until a read fills it, and even then
/// larger than this is not faster.
constexpr std::size_t small_read_bytes = std::size_t{4} << 10U;
constexpr std::size_t large_read_bytes = std::size_t{64} << 10U;
/// What a socket does not take at once waits in pieces of this size. CAF's one buffer would be
/// copied each time that it doubled, and would stay that large.
constexpr std::size_t backlog_piece_bytes = std::size_t{64} << 10U;
/// A peer that reads as fast as it is written to must not keep the thread from other sockets.
constexpr std::size_t pieces_at_once = 16;
/// Nor may shells that keep writing to each other. What follows goes through their mailboxes.
constexpr std::size_t most_handed_mail = 64;
/// A relay that has had the thread for so long lets the sockets be read before its next step.
constexpr Duration longest_relay_turn = 250us;

class BrokerShell : public Shell<caf::io::broker> {
 public:
  using Shell::Shell;

  /// CAF's brokers leave their mailboxes open when they end. A timer that rang there later would
  /// hold the broker, and all mail sent to it, for ever.
  bool cleanup(caf::error&& reason, caf::execution_unit* unit) override {
    close_all();
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): it is the parent that skips this.
    return caf::scheduled_actor::cleanup(std::move(reason), unit);
  }

 private:
  struct HandedMail {
    caf::actor alive;
    BrokerShell* to = nullptr;
    Envelope envelope;
  };

  /// The mail that one event has set off among this thread's idle shells. All of it is delivered
  /// before CAF runs anything else, so nothing that is sent later can overtake it.
  struct HandedTurn {
    std::vector<HandedMail> mail;
    std::size_t delivered = 0;
    bool delivering = false;
  };

  static HandedTurn& handed_turn() {
    thread_local HandedTurn turn;
    return turn;
  }

  /// A mailbox is blocked only while it is empty and its actor is not due to run. Mail to oneself
  /// is meant to wait behind the other sockets' events.
  void pass(const caf::actor& to, Envelope envelope) override {
    auto* other = dynamic_cast<BrokerShell*>(caf::actor_cast<caf::abstract_actor*>(to));
    HandedTurn& turn = handed_turn();
    if (other == nullptr || other == this || turn.mail.size() >= most_handed_mail ||
        !other->mailbox().blocked()) {
      Shell::pass(to, std::move(envelope));
    } else {
      turn.mail.push_back({to, other, std::move(envelope)});
    }
  }

  /// Nothing can be thrown from here but for want of memory, and mail would then be out of order.
  void stepped() noexcept override {
    HandedTurn& turn = handed_turn();
    if (std::exchange(turn.delivering, true)) return;
    while (turn.delivered < turn.mail.size()) {
      const HandedMail next = std::move(turn.mail[turn.delivered++]);
      if (next.to->has_ended()) continue;
      next.to->deliver(next.envelope);
      // CAF sees to that for the actor whose handler it has called.
      if (next.to != this && next.to->has_ended()) next.to->finalize();
    }
    turn.mail.clear();
    turn.delivered = 0;
    turn.delivering = false;
  }
};

class SocketShell final : public BrokerShell, private Sockets {
 public:
  using BrokerShell::BrokerShell;

  /// What an actor has written still goes out after its end.
  bool cleanup(caf::error&& reason, caf::execution_unit* unit) override {
    for (auto& [connection, open] : open_) {
      while (!open.backlog.empty()) lend_first(open);
    }
    return BrokerShell::cleanup(std::move(reason), unit);
  }

  caf::behavior make_behavior() override {
    owner().attach(*this);
    return {
        begin(),
        [this](const caf::io::new_connection_msg& accepted) {
          const Connection connection = track(accepted.handle);
          step({}, [&](Context& context) { owner().on_accepted(connection, context); });
        },
        [this](const caf::io::acceptor_passivated_msg& rested) { trigger(rested.handle); },
        [this](const caf::io::new_data_msg& data) {
          const Connection connection = named(data.handle);
          if (connection == Connection::none) return;
          const ByteView bytes = as_bytes({data.buf.data(), data.buf.size()});
          expect(data.handle,
                 bytes.size() < small_read_bytes ? small_read_bytes : large_read_bytes);
          step({}, [&](Context& context) { owner().on_data(connection, bytes, context); });
        },
        [this](const caf::io::data_transferred_msg& sent) {
          const Connection connection = named(sent.handle);
          if (connection == Connection::none) return;
          Open& open = open_.at(connection);
          open.unsent -= sent.written;
          open.lent -= sent.written;
          if (open.lent == 0) send_backlog(open);
          step({}, [&](Context& context) { owner().on_sent(connection, context); });
        },
        [this](const caf::io::connection_closed_msg& closed) {
          const Connection connection = named(closed.handle);
          if (connection == Connection::none) return;
          forget(connection);
          step({}, [&](Context& context) { owner().on_closed(connection, context); });
        },
    };
  }

 private:
  struct Open {
    connection_handle handle;
    std::size_t unsent = 0;
    /// The first of the unsent bytes are with CAF, which says when they have gone.
    std::size_t lent = 0;
    std::deque<Bytes> backlog;
    bool paused = false;
  };

  SocketActor& owner() { return static_cast<SocketActor&>(actor()); }

  Connection named(connection_handle handle) const {
    const auto found = names_.find(handle.id());
    return found == names_.end() ? Connection::none : found->second;
  }

  Connection track(connection_handle handle) {
    last_ = next(last_);
    open_[last_] = {handle};
    names_[handle.id()] = last_;
    ack_writes(handle, true);
    expect(handle, small_read_bytes);
    return last_;
  }

  void expect(connection_handle handle, std::size_t bytes) {
    configure_read(handle, caf::io::receive_policy::at_most(bytes));
  }

  void forget(Connection connection) {
    names_.erase(open_.at(connection).handle.id());
    open_.erase(connection);
  }

  Connection adopt(Descriptor socket) override {
    return track(add_connection(*this, std::move(socket)));
  }

  void listen(Descriptor socket) override { add_door(*this, std::move(socket)); }

  void write(Connection connection, ByteView bytes) override {
    const auto found = open_.find(connection);
    if (found == open_.end()) return;
    Open& open = found->second;
    if (open.unsent == 0) bytes = send_at_once(open, bytes);
    open.unsent += bytes.size();
    while (!bytes.empty()) {
      if (open.backlog.empty() || open.backlog.back().size() == backlog_piece_bytes) {
        open.backlog.emplace_back();
      }
      Bytes& piece = open.backlog.back();
      const ByteView part = bytes.first(std::min(bytes.size(), backlog_piece_bytes - piece.size()));
      piece.insert(piece.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
    }
    if (open.lent == 0 && !open.backlog.empty()) lend_first(open);
  }

  /// CAF would first wait for the socket to be writable, at three more system calls a write.
  /// Returns what is left.
  static ByteView send_at_once(const Open& open, ByteView bytes) {
    if (bytes.empty()) return bytes;
    const ssize_t sent = ::send(static_cast<int>(open.handle.id()), bytes.data(), bytes.size(),
                                MSG_NOSIGNAL | MSG_DONTWAIT);
    // Reading finds a broken socket too, and only after what the peer said last.
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) return {};
    return bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
  }

  void send_backlog(Open& open) {
    for (std::size_t turn = 0; turn < pieces_at_once && !open.backlog.empty(); ++turn) {
      Bytes& piece = open.backlog.front();
      const std::size_t left = send_at_once(open, piece).size();
      open.unsent -= piece.size() - left;
      if (left > 0) {
        piece.erase(piece.begin(), piece.end() - static_cast<std::ptrdiff_t>(left));
        break;
      }
      open.backlog.pop_front();
    }
    if (!open.backlog.empty()) lend_first(open);
  }

  void lend_first(Open& open) {
    const Bytes& piece = open.backlog.front();
    open.lent += piece.size();
    broker::write(open.handle, piece.size(), piece.data());
    flush(open.handle);
    open.backlog.pop_front();
  }

  std::size_t unsent(Connection connection) const override {
    const auto found = open_.find(connection);
    return found == open_.end() ? 0 : found->second.unsent;
  }

  void pause_reading(Connection connection) override {
    if (!open_.contains(connection)) return;
    open_.at(connection).paused = true;
    halt(open_.at(connection).handle);
  }

  /// A halt takes effect at the end of the I/O loop's turn, and undoes a trigger in that same turn.
  void resume_reading(Connection connection) override {
    if (!open_.contains(connection)) return;
    open_.at(connection).paused = false;
    backend().post([this, alive = caf::strong_actor_ptr{ctrl()}, connection] {
      const auto found = open_.find(connection);
      if (found != open_.end() && !found->second.paused) trigger(found->second.handle);
    });
  }

  void close(Connection connection) override {
    if (!open_.contains(connection)) return;
    Open& open = open_.at(connection);
    while (!open.backlog.empty()) lend_first(open);
    const connection_handle handle = open.handle;
    forget(connection);
    broker::close(handle);
  }

  void abort(Connection connection) override {
    if (!open_.contains(connection)) return;
    ::shutdown(descriptor(connection), SHUT_RDWR);
    open_.at(connection).backlog.clear();
    close(connection);
  }

  int descriptor(Connection connection) const override {
    const auto found = open_.find(connection);
    return found == open_.end() ? -1 : static_cast<int>(found->second.handle.id());
  }

  Connection last_ = Connection::none;
  std::map<Connection, Open> open_;
  std::map<std::int64_t, Connection> names_;
};

class RelayShell final : public BrokerShell {
 public:
  using BrokerShell::BrokerShell;

  caf::behavior make_behavior() override { return {begin()}; }

  /// CAF counts a turn in messages, and one message may set off the copying of a whole chunk.
  resume_result resume(caf::execution_unit* unit, std::size_t most_messages) override {
    const auto end = std::chrono::steady_clock::now() + longest_relay_turn;
    while (true) {
      const resume_result result = BrokerShell::resume(unit, 1);
      if (result != resume_later || --most_messages == 0 ||
          std::chrono::steady_clock::now() >= end) {
        return result;
      }
    }
  }
};

}  // namespace

caf::actor spawn_relay_shell(caf::actor_system& system, ShellSeed seed) {
  caf::actor_config config{&system.middleman().backend()};
  return system.spawn_class<RelayShell, caf::no_spawn_options>(config, std::move(seed));
}

caf::actor spawn_socket_shell(caf::actor_system& system, ShellSeed seed) {
  caf::actor_config config{&system.middleman().backend()};
  return system.spawn_class<SocketShell, caf::no_spawn_options>(config, std::move(seed));
}

}  // namespace mesh
