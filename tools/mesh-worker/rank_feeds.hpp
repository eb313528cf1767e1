// The two descriptors through which a command's rank is fed, neither of which ever holds up its
// worker: its stdin, and its PMI_FD.
#pragma once

#include <poll.h>

#include <cstdint>

#include "channel.hpp"
#include "schema/rank_process.hpp"

namespace mesh::worker {

class RankStdin {
 public:
  explicit RankStdin(Channel& channel) : channel_(channel) {}

  /// The rank's end. None, with errno set, on failure.
  Descriptor open();
  void add(const msg::RankInput& input);
  pollfd awaited() const { return {.fd = waiting_.empty() ? -1 : pipe_.get(), .events = POLLOUT}; }
  void advance();

 private:
  Channel& channel_;
  Descriptor pipe_;
  /// The sender goes by RankInputTaken, and so bounds this.
  Bytes waiting_;
  bool ends_ = false;
  std::uint64_t taken_bytes_ = 0;
};

class PmiSocket {
 public:
  explicit PmiSocket(Channel& channel) : channel_(channel) {}

  /// The rank's end. None, with errno set, on failure.
  Descriptor open();
  void add(const msg::RankPmi& answer);
  pollfd awaited() const;
  void advance();
  /// Passes on what the rank said last, which may be an abort.
  void drain();

 private:
  bool has_room() const;
  void write_waiting();
  /// False if that gave nothing.
  bool pump();

  Channel& channel_;
  Descriptor socket_;
  Bytes waiting_;
  std::uint64_t unanswered_bytes_ = 0;
};

}  // namespace mesh::worker
