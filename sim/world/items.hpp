// What the items of a simulated job do. It follows from the job's `setup`, so that a worker and a
// checker come to the same answer.
#pragma once

#include <cstdint>
#include <string>

#include "base/time.hpp"

namespace mesh::sim {

/// The same for every run of an item, so that checkers know what a job can have used.
constexpr std::uint64_t cpu_us_per_run = 1000;

/// How lengths from `length_us` to a thousand times that lie over a job's positions. In the first
/// three each doubling has as many items; in the last two one item in fifty is of the longest, and
/// all others of the shortest.
enum class Skew : std::uint8_t { none, scattered, rising, falling, few_scattered, few_last };

struct Items {
  std::uint64_t seed = 0;
  std::uint64_t length_us = 1000;
  // One item in so many is of each sort; 0 means none.
  std::uint64_t long_one_in = 0;
  std::uint64_t failing_one_in = 0;
  /// It never ends by itself, so its job needs an item timeout.
  std::uint64_t hanging_one_in = 0;
  std::uint64_t large_output_one_in = 0;
  /// Of each item; 0 for none.
  std::uint64_t payload_bytes = 0;
  /// Each payload is a tile of `tile_bytes`: one pixel, its own, of a picture of 256.
  bool tiles = false;
  static constexpr std::uint64_t tile_bytes = 44;
  /// With a skew, `count` is how many items the job has.
  Skew skew = Skew::none;
  std::uint64_t count = 0;

  std::string to_setup() const;
  static Items from_setup(const std::string& setup);

  Duration length(std::uint64_t position) const;
  bool hangs(std::uint64_t position) const { return is_one_in(hanging_one_in, position, 1); }
  /// A failing item fails its first one, two or three attempts.
  bool fails(std::uint64_t position, std::uint32_t attempt) const;
  /// A third are zero.
  std::int64_t value(std::uint64_t position) const;
  /// Empty for most.
  std::string large_output(std::uint64_t position) const;
  std::string payload(std::uint64_t position) const;

 private:
  /// From 0 for the shortest to 1 for the longest.
  double rank(std::uint64_t position) const;
  std::uint64_t hash(std::uint64_t position, std::uint64_t purpose) const;
  bool is_one_in(std::uint64_t many, std::uint64_t position, std::uint64_t purpose) const {
    return many != 0 && hash(position, purpose) % many == 0;
  }
};

}  // namespace mesh::sim
