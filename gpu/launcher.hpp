// Keeps a card busy with a job's launches, on several lanes, so that the copies of one and the
// host's work on another overlap the computing of a third.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "gpu/lane.hpp"

namespace mesh::gpu {

struct LauncherSettings {
  std::size_t lanes = 3;
  /// Of one launch. This many of the lightest items are some milliseconds of the fastest card.
  std::uint64_t max_items = std::uint64_t{1} << 25U;
  /// These bound the message that carries a launch's results, and the pinned memory.
  std::uint64_t max_collected = std::uint64_t{1} << 19U;
  std::uint64_t max_payloads = std::uint64_t{1} << 14U;
  std::uint64_t max_payload_bytes = std::uint64_t{64} << 20U;
  /// The lanes take at most one part in so many of the free memory; the kernel's stacks need some.
  std::uint64_t memory_parts = 4;
};

/// Launches end in the order in which they were started. After any trouble it is of no more use.
class Launcher {
 public:
  /// Halves the launches until their buffers fit.
  static Checked<Launcher> create(const Card& card, const LaneRules& rules,
                                  const LauncherSettings& settings = {});

  /// The most items in one launch.
  std::uint64_t capacity() const { return capacity_; }
  bool idle() const { return started_.empty(); }
  bool has_room() const { return short_of_memory_ ? idle() : started_.size() < lanes_.size(); }

  /// Needs room, and takes what fits its capacity. A launch that is out of memory yields nothing,
  /// and halves the capacity; only at a capacity of one is that Cause::no_room.
  Checked<> start(std::vector<msg::Segment> numbers);
  /// These two concern the oldest launch. `finish` sleeps until it has ended.
  Checked<bool> done() const;
  Checked<Yield> finish();

 private:
  Checked<> make_lanes();

  LaneRules rules_;
  std::size_t lane_count_ = 0;
  std::uint64_t capacity_ = 0;
  std::vector<Lane> lanes_;
  std::size_t next_lane_ = 0;
  /// Null for a launch that was out of memory.
  std::deque<Lane*> started_;
  /// The lanes are larger than the capacity, and give the rest back once they are idle.
  bool short_of_memory_ = false;
};

}  // namespace mesh::gpu
