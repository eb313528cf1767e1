// The tunable numbers of the order in which jobs are served.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct OrderSettings {
  // The length of one step. A unit of work is a look at one member, a fraction of a microsecond.

  /// A pass that has done this much goes on after the mail that is waiting.
  std::uint64_t work_per_step = 25'000;
  /// After a pass over the whole fleet that did more than `light_work`, the next waits this long
  /// for each unit, up to a tick. That leaves most of the leader's time for members' news.
  std::uint64_t light_work = 400;
  Duration rest_per_work = 2us;
  std::uint64_t work_per_visit = 8;
  std::uint64_t work_per_grant = 40;
  /// Each is a walk over all of the job's lanes.
  std::size_t steals_per_visit = 32;
  /// In a large fleet, a walk that finds nothing is not repeated for this long for each lane.
  Duration barren_per_lane = 20us;
  std::size_t endings_per_tick = 1000;
  /// A page of jobs ends early when it has taken so many verdicts on members.
  std::size_t verdicts_per_page = 3000;
  /// In a list, on a fleet of more members than this, a line's reason is kept for a while.
  std::size_t large_fleet = 100;
  Duration reasons_kept = 10s;
  /// Sets of members that are kept for new lines to share. At this many, all are dropped.
  std::size_t member_sets_kept = 4096;

  // Reservations.

  /// A job looks at this many members for each that it keeps.
  std::uint64_t choices = 16;
  /// A waiting job keeps as many members again each time that this has passed. Keeping one for an
  /// item of one CPU leaves nothing idle, so that need not wait long.
  Duration widen_narrow = 200ms;
  Duration widen_wide = 10s;
  /// An item of which nothing is known is taken to last as long again as it has run, or this.
  Duration unknown_length = 1min;
  /// Waiting jobs that a pass tries in the gaps of kept members once no other member has room: a
  /// pass over the whole fleet, and one that follows a member's news.
  std::uint32_t backfill_depth = 500;
  std::uint32_t brief_backfill_depth = 4;
  /// A job compares this many members for each slot that it would preempt.
  std::uint64_t eviction_choices = 200;
  /// Items that are known to end this soon are waited for, and not preempted.
  Duration worth_preempting = 1s;

  /// In a fair queue, a job that has lately held less than this many slots counts as new.
  double fresh_slots = 0.05;
};

constexpr OrderSettings order_settings;

}  // namespace mesh
