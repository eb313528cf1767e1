// Who holds each slot of a member, and when a job that waits there can expect to start.
#pragma once

#include <optional>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// One slot that is charged. It is good for as long as the board does not change.
struct Occupant {
  const OpenJob* job = nullptr;
  const Stake* stake = nullptr;
  const Loan* loan = nullptr;
  /// Of the item that runs in it, unless none is known to.
  std::optional<std::uint64_t> position;
  Duration age{};
  /// A guess, unless its job has a time limit and no item of it has finished here.
  Duration remaining{};
  /// It has been told to stop.
  bool stopping = false;
};

std::vector<Occupant> occupants_of(const Board& board, MemberId member);

struct Outlook {
  /// How many slots the job can come to have, beyond what it has.
  std::uint64_t slots = 0;
  /// When it can expect the first.
  Instant start;
  /// Until when other work can use what is free without delaying that, and what it can use for any
  /// time.
  Instant gap_until;
  Resources spare;
};

/// With no slots if the job itself, and earlier ones that have more to run, would leave it no room.
Outlook outlook_for(const Board& board, const OpenJob& job, const Lane& lane, std::uint64_t wanted,
                    Instant now);

}  // namespace mesh
