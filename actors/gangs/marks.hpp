// The checkpoints of a command's gang: each rank marks its own, and one counts when all have.
#pragma once

#include "gangs/gang_sight.hpp"

namespace mesh {

/// Takes the ranks' new marks into the record, and commits each checkpoint that they complete.
void take_marks(msg::GangRecord& record, const GangSight& sight, std::uint64_t wall_ms);

}  // namespace mesh
