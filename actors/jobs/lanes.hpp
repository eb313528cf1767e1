// Which lanes a job has on a member, and which variants cannot run there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// Adds the lanes that the member's hardware allows, whether or not they are open now. The member
/// has passed the job's filters.
void add_lanes(const Board& board, const OpenJob& job, const Holder& holder, Instant now,
               std::vector<Lane>& lanes);

/// Whether a lane that a member claims to hold is one that the job could have.
bool is_sound(const OpenJob& job, const Lane& lane);

/// Whether the lane holds back because its host is busy. A kernel's books no CPU, and goes on
/// unless its member evicts.
inline bool spares_owner(const Board& board, const OpenJob& job, const Lane& lane) {
  const Holder& holder = board.holders.at(lane.member);
  return job.is_kernel(lane) ? holder.evicts_for_owner() : holder.busy();
}

/// The variants that the member, or one of its cards, cannot run.
std::vector<msg::UnsupportedVariant> unsupported_on(const OpenJob& job, const Holder& holder,
                                                    Instant now);

/// The reason, if the program has been refused by every member that could have run it.
std::optional<std::string> unusable_everywhere(const Board& board, const OpenJob& job, Instant now);

}  // namespace mesh
