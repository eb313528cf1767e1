// The scores that say how well a member would suit something that stays on it.
#pragma once

#include <cstddef>
#include <optional>

#include "schema/fleet.hpp"

namespace mesh {

/// From 0 to 1: the CPU that the member would have to spare after taking `more_cpus`, less what
/// pressure shows to be missing. A member whose load is unknown is in the middle.
double headroom_score(const msg::MemberView& member, double more_cpus);

/// From 0 to 0.5, by the time that a step or call takes there beside the best that is known.
double performance_score(double time, double best_time);

/// From 0 to 0.5, by the round trip between two members.
double nearness_score(const msg::MemberView& one, const msg::MemberView& other);

/// From 0 to 0.2. It spreads services that arrive together, before their load shows, and is too
/// small to move one.
double spread_score(std::size_t others);

inline bool load_is_known(const msg::MemberView& member) {
  return !member.load.empty() && member.load.front().cpu_use >= 0;
}

inline bool owner_is_busy(const msg::MemberView& member) {
  return !member.load.empty() && member.load.front().busy;
}

}  // namespace mesh
