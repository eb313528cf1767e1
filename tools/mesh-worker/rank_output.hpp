// Passes what a rank prints to its actor, as far as there is room. Beyond that its pipes fill up
// and it waits.
#pragma once

#include <poll.h>

#include <array>
#include <cstdint>

#include "channel.hpp"
#include "exec/rank_passage.hpp"

namespace mesh::worker {

/// For one life.
class RankOutput {
 public:
  explicit RankOutput(Channel& channel) : channel_(channel) {}

  /// False with errno set.
  bool open();
  /// It stays open here too.
  int write_end(msg::Stream stream) const { return pipe(stream).write_end.get(); }

  /// Has no descriptor while there is no room.
  pollfd awaited(msg::Stream stream) const;
  /// Sends one piece from a pipe that was awaited and is ready, even if the other stream has just
  /// used up the room, so that neither starves. Returns its size.
  std::size_t pump(msg::Stream stream);
  /// Sends what both pipes hold now, whatever the room, and never waits for more.
  void drain();

  /// Says whether it was a RankPrintRoom.
  bool hear(const Payload& payload);

 private:
  struct Pipe {
    Descriptor read_end;
    Descriptor write_end;
  };

  const Pipe& pipe(msg::Stream stream) const { return pipes_[stream == msg::Stream::out ? 0 : 1]; }

  Channel& channel_;
  std::array<Pipe, 2> pipes_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t limit_bytes_ = first_print_room_bytes;
};

}  // namespace mesh::worker
