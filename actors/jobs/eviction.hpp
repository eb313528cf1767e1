// Chooses the items to preempt: as few, as lowly and as young as will make room.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "jobs/outlook.hpp"

namespace mesh {

bool may_preempt(const Board& board, const OpenJob& job, const Stake& other);

/// Whether the slot is about to come free, once its lane gets no more.
bool is_leaving(const Occupant& one);

/// The least is preempted first: by the priorities of its queue and of its job, and by its age.
using Worth = std::tuple<std::int32_t, std::int64_t, Duration>;
Worth worth_of(const Board& board, const Occupant& one);

/// What a job lacks.
struct Shortage {
  /// Room on this lane's member, if that is part of it.
  std::optional<Lane> lane;
  Draws draws;
};

struct Eviction {
  /// How many slots there will be room for, and how many of those need no new victim.
  std::uint64_t slots = 0;
  std::uint64_t coming = 0;
  std::vector<Occupant> victims;
  /// The highest priorities among the victims, of a queue and of a job, and the work that is lost.
  Worth harm{INT32_MIN, 0, {}};
};

/// `promised` counts beside what is in use.
Eviction plan_eviction(const Board& board, const OpenJob& job, const Shortage& shortage,
                       const Quotas& promised, std::vector<Occupant> occupants,
                       std::uint64_t wanted);

}  // namespace mesh
