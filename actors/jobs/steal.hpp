// Which lease an idle member should take the tail of, and how much.
#pragma once

#include <optional>

#include "jobs/board.hpp"

namespace mesh {

struct Steal {
  LeaseId victim = LeaseId::none;
  std::uint64_t count = 0;
};

/// For a member with free slots, when the job's backlog is empty.
std::optional<Steal> choose_steal(const Board& board, const OpenJob& job, MemberId thief,
                                  Instant now);

}  // namespace mesh
