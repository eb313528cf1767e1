// The process's end of the socket to its actor.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/frame.hpp"
#include "schema/worker_process.hpp"

namespace mesh::worker {

/// Ends this process and all that it started. It is how a worker follows its member into death.
[[noreturn]] void leave(int exit_code);

/// Kills all descendants, and waits until they have gone.
void kill_descendants();

/// Blocks SIGCHLD, and returns a descriptor to read it from. Blocks SIGXFSZ too, so that a file
/// which passes `ulimit -f` is an error and not a death.
Descriptor hear_children();

/// Every call leaves if the actor has gone.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }

  void send(Payload payload, std::uint64_t tag = 0);
  /// Never waits: what the socket does not take stays for `flush`.
  void post(Payload payload, std::uint64_t tag = 0);
  void flush(bool wait);
  std::size_t unsent() const { return outbox_.size() - sent_; }
  /// Tells the actor why no more items can run, and leaves.
  [[noreturn]] void refuse(msg::Refusal refusal, std::string why);

  /// Reads what has arrived; with `wait`, at least something. True if there may be more.
  bool read(bool wait);
  /// Never waits.
  void read_all();
  /// For long work, during which nothing is read.
  void leave_if_closed() const;
  /// A frame that has been read.
  std::optional<Envelope> next();
  Envelope await();

 private:
  Descriptor socket_;
  FrameReader frames_;
  Bytes outbox_;
  /// Of `outbox_`.
  std::size_t sent_ = 0;
};

}  // namespace mesh::worker
