// Has a lane whose every item fails wait for the leader to hear of it, so that the harm is bounded
// in items however fast they fail.
#pragma once

#include <cstdint>

#include "base/state.hpp"

namespace mesh {

class FailureBrake {
 public:
  /// Says whether the lane must now wait for `report`, which carries these results. It waits again
  /// each time that the failures have doubled, so a job that fails everywhere is hardly slowed.
  bool note(std::uint64_t results, std::uint64_t quick_failures, std::uint64_t report) {
    released_ = released_ || quick_failures < results;
    failures_ += quick_failures;
    if (released_ || failures_ < next_stop_) return false;
    next_stop_ = 2 * failures_;
    awaited_report_ = report;
    return true;
  }

  bool holds(std::uint64_t confirmed_report) const {
    return !released_ && confirmed_report < awaited_report_;
  }

  std::uint64_t most_in_a_batch() const {
    return released_ || failures_ == 0 ? UINT64_MAX : next_stop_ - failures_;
  }

  MESH_STATE(failures_, next_stop_, awaited_report_, released_)

 private:
  std::uint64_t failures_ = 0;
  /// The first is enough for the leader to hold the member back.
  std::uint64_t next_stop_ = 4;
  std::uint64_t awaited_report_ = 0;
  /// Some item has succeeded here, or taken its time to fail.
  bool released_ = false;
};

}  // namespace mesh
