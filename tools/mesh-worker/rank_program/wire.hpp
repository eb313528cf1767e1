// One end of the socket between a rank's program and the worker's process. It carries the frames of
// schema/rank_process.fbs.
#pragma once

#include <optional>

#include "base/descriptor.hpp"
#include "base/frame.hpp"

namespace mesh::worker {

class RankWire {
 public:
  RankWire() = default;
  explicit RankWire(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  /// Whether the other end has gone, or has sent what is not a frame.
  bool closed() const { return closed_; }
  bool damaged() const { return damaged_; }

  /// It goes out with the next `flush`.
  void queue(Payload payload);
  /// False if the other end has gone.
  bool flush(bool wait);
  bool has_unsent() const { return !outbox_.empty(); }

  /// False if nothing came.
  bool read(bool wait);
  /// A frame that has been read.
  std::optional<Payload> next();

 private:
  Descriptor socket_;
  FrameReader frames_;
  Bytes outbox_;
  bool closed_ = false;
  bool damaged_ = false;
};

}  // namespace mesh::worker
