// The steps of a program's plan that keep its ranks replayable: checkpoints, logs and seals.
#pragma once

#include <cstdint>

#include "gangs/gang_sight.hpp"

namespace mesh {

/// Commits what the ranks have stored, and a coordinated checkpoint if they have sealed one.
void take_checkpoints(msg::GangRecord& record, const GangSight& sight, std::uint64_t wall_ms);

/// Notes the logs that are filled, and gives a new one to each rank that needs it.
void place_logs(msg::GangRecord& record, const GangSight& sight);

enum class SealOutcome : std::uint8_t { awaited, useless, whole };
SealOutcome seal_outcome(const msg::GangRecord& record, const GangSight& sight);

/// Whether the coordinated checkpoint is of no use, now that this rank cannot be replayed.
bool spoils_coordinated(const msg::RankRecord& rank, msg::LapseCause cause);

/// Has a rank start a new launch from its part of the coordinated checkpoint. Checkpoints that were
/// taken one at a time fit together only by the receives that their launch has recorded.
void return_to_coordinated(msg::RankRecord& rank);

}  // namespace mesh
