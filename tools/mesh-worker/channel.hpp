// The process's end of the socket to its worker actor.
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

/// Every call leaves if the actor has gone.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }

  void send(Payload payload, std::uint64_t tag = 0);
  /// Tells the actor why no more items can run, and leaves.
  [[noreturn]] void refuse(msg::Refusal refusal, std::string why);

  /// Reads what has arrived; with `wait`, at least something.
  void read(bool wait);
  /// A frame that has been read.
  std::optional<Envelope> next();
  Envelope await();

 private:
  Descriptor socket_;
  FrameReader frames_;
};

}  // namespace mesh::worker
