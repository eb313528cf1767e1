// Which lease an idle lane should take the tail of, and how much.
#pragma once

#include <optional>

#include "jobs/board.hpp"

namespace mesh {

struct Steal {
  LeaseId victim = LeaseId::none;
  std::uint64_t count = 0;
};

/// For a lane that has, or could be given, so many free slots when the job's backlog is empty.
std::optional<Steal> choose_steal(const Board& board, const OpenJob& job, const Lane& thief,
                                  std::uint64_t free_slots, Instant now);

}  // namespace mesh
