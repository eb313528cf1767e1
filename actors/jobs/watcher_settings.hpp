// The bounds of what is kept and told for those who watch the fleet.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct WatcherSettings {
  /// A timeline with more bars than this shows nothing more.
  std::size_t leases_per_job = 2000;
  /// Of all jobs together: some 5 MB on the leader.
  std::size_t leases_kept = 50'000;
  std::size_t jobs_kept = 1000;
  /// A rate's first interval. It doubles whenever the points would be too many.
  Duration rate_interval = 500ms;
  std::size_t rate_points = 240;
  std::size_t jobs_per_member = 16;
  /// Steals and expiries wait this long for others, and so share a command.
  Duration gathering = 1s;
  /// Past so many in one command, events no longer name members, and past twice that, jobs.
  std::size_t distinct_events = 8;
};

constexpr WatcherSettings watcher_settings;

}  // namespace mesh
