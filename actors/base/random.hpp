// Seeded randomness that is the same on every platform, unlike the standard distributions.
#pragma once

#include <cstdint>

#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64, whose whole state is one number that a trace can hold.
  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31U);
  }
  /// From 0 up to, and without, a `bound` that is not zero.
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool one_in(std::uint64_t many) { return below(many) == 0; }
  Duration between(Duration low, Duration high) {
    const auto spread = static_cast<std::uint64_t>((high - low).count());
    return low + Duration{static_cast<std::int64_t>(below(spread + 1))};
  }

  MESH_STATE(state_)

 private:
  std::uint64_t state_;
};

}  // namespace mesh
