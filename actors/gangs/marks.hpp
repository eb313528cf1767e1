// The checkpoints of a command's gang: each rank marks its own, and one counts when all have.
#pragma once

#include "gangs/gang_sight.hpp"

namespace mesh {

/// A checkin may be a worker's, and what is taken from it is copied with each change of the record.
bool is_in_bounds(const msg::RankCheckpoint& stored);

/// Takes the ranks' new marks into the record, and commits each checkpoint that they complete.
void take_marks(msg::GangRecord& record, const GangSight& sight, std::uint64_t wall_ms);

}  // namespace mesh
