// In a worker's process: measures what user code uses while it runs, and sees it pass --mem.
#pragma once

#include <map>

#include "base/time.hpp"
#include "exec/family.hpp"
#include "exec/shared_use.hpp"

namespace mesh {

struct WatchSettings {
  /// Between measurements for the accounts. An item that ends sooner is never looked at.
  Duration measure_period = 2s;
  /// About as fast as one core can touch new pages. The next look comes when the limit could have
  /// been reached at this rate, within the two bounds below.
  double growth_bytes_per_s = 4e9;
  Duration shortest_period = 20ms;
  Duration longest_period = 250ms;
  /// Looks are at least this many times as far apart as they take, which bounds their cost.
  int rest_per_work = 20;
  /// Between readings of a cgroup's count. The kernel has already killed a process by then.
  Duration events_period = 100ms;
};

constexpr WatchSettings watch_settings;

/// Adds up the children that this process has reaped and, with `itself`, its own use.
void publish_use(SharedUse& shared, bool itself);

/// Nothing here waits: its owner wakes when a look is due.
class UseWatch {
 public:
  enum class Purpose : std::uint8_t { limit, limit_and_accounts };

  /// `eldest` is the first process of the user's code, which has just been started.
  UseWatch(SharedUse& shared, pid_t eldest, Purpose purpose, Instant now);

  /// Instant::max() for never.
  Instant due() const { return std::min(next_check_, next_measure_); }
  /// The same as a timeout for poll, and no longer than `otherwise_ms` unless that is negative.
  int timeout_ms(Instant now, int otherwise_ms = -1) const;

  /// Looks if that is due. True once, when the limit is found to be passed.
  bool advance(Instant now);
  /// Once the user's code has ended: whether it passed the limit, which the kernel may have seen
  /// first.
  bool conclude();
  void measure();

 private:
  bool check(Instant now);
  bool cgroup_ran_out();
  bool holds_too_much(std::uint64_t& held_bytes);

  SharedUse& shared_;
  std::uint64_t limit_bytes_;
  Family family_;
  Instant next_check_ = Instant::max();
  Instant next_measure_ = Instant::max();
  bool exceeded_ = false;
  /// Each process's share at the last look, if their sum was over the limit.
  std::map<pid_t, std::uint64_t> suspects_;
  /// The sum of the footprints when shares were last added up for the peak.
  std::uint64_t measured_bytes_ = 0;
};

}  // namespace mesh
