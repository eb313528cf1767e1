// Seeded randomness that is the same on every platform, unlike the standard distributions.
#pragma once

#include <cstdint>
#include <random>

#include "base/time.hpp"

namespace mesh {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  /// From 0 up to, and without, a `bound` that is not zero.
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool one_in(std::uint64_t many) { return below(many) == 0; }
  Duration between(Duration low, Duration high) {
    const auto spread = static_cast<std::uint64_t>((high - low).count());
    return low + Duration{static_cast<std::int64_t>(below(spread + 1))};
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace mesh
