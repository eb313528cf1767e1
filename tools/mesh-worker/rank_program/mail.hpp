// A rank's messages, as its program sees them: whole, however many frames they take.
//
// A message travels in pieces, each of which ends in a byte that says whether another follows. So
// no actor or link has to hold a large one at once.
#pragma once

#include <cstdint>

#include "rank_program/wire.hpp"

namespace mesh::worker {

/// Every call ends the process if the worker's has gone.
class RankMail {
 public:
  enum class Lane : std::uint8_t { own, collective };

  struct Letter {
    std::uint32_t from = 0;
    Bytes bytes;
  };

  explicit RankMail(Descriptor socket) : wire_(std::move(socket)) {}

  /// Its end waits for the next call of another function, which must come before the program runs.
  void queue(Lane lane, std::uint32_t to, ByteView bytes);
  void flush();
  /// `from` is negative for any rank.
  Letter receive(Lane lane, std::int32_t from);

  /// For frames that are not messages.
  void tell(Payload payload);
  Payload await();

 private:
  RankWire wire_;
};

}  // namespace mesh::worker
