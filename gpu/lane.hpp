// A stream with its own buffers, which holds one launch at a time and copies back only what the job
// keeps.
#pragma once

#include <cstdint>
#include <span>

#include "gpu/job_kernel.hpp"
#include "gpu/yield.hpp"

namespace mesh::gpu {

/// What all lanes of a card share. `gatherer` may be null.
struct LaneRules {
  const JobKernel* kernel = nullptr;
  const Gatherer* gatherer = nullptr;
  msg::Keep keep = msg::Keep::collect;
  /// With more of either, only the start of a launch is accounted for.
  std::size_t max_nonzero = std::size_t{1} << 17U;
  std::size_t max_failed = std::size_t{1} << 13U;
};

class Lane {
 public:
  static Checked<Lane> create(const LaneRules& rules, std::uint64_t capacity);

  /// Returns at once. The items fit its capacity.
  Checked<> start(std::span<const msg::Segment> numbers);
  Checked<bool> done() const { return done_.reached(); }
  /// Sleeps until the launch has ended.
  Checked<Yield> finish();
  /// After `start` has failed: waits for whatever it had queued.
  Checked<> abandon() const;

 private:
  /// The little that comes back from every launch.
  struct Report {
    mesh_gpu_reasons reasons;
    std::uint32_t found;
  };

  bool gathers() const { return rules_.keep == msg::Keep::nonzero && rules_.gatherer != nullptr; }
  Checked<> queue_gathering();
  Checked<> queue_copies();
  Checked<> take_failed(Yield& yield);
  Checked<> take_nonzero(Yield& yield);
  Checked<> sift_values(Yield& yield);

  LaneRules rules_;
  std::uint64_t count_ = 0;
  ItemBuffers buffers_;
  DeviceMemory found_;
  DeviceMemory pairs_;
  PinnedMemory report_;
  /// Values in mode collect, and pairs in mode nonzero.
  PinnedMemory kept_;
  PinnedMemory payloads_;
  Stream stream_;
  /// For gathering, which must not wait behind the other lanes' launches.
  Stream urgent_;
  Event gathered_;
  Event done_;
};

}  // namespace mesh::gpu
