// How fast a lane runs a job, and so how large its leases are.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

class Pace {
 public:
  /// More items of a lease have finished. `busy` is their time, summed over the slots.
  void learn(std::uint64_t done, Duration busy, std::uint64_t slots);
  /// The totals of a lease that has finished.
  void note_finished(std::uint64_t done, Duration busy, std::uint64_t slots);

  /// The lane is a card that runs so many items at once. Fewer take as long, so no lease is
  /// smaller.
  void widen(std::uint64_t width);

  /// Items a second in one slot, once any has finished.
  std::optional<double> slot_rate() const;

  /// `remainder` is what the job has not lent yet, and `peers` how many such lanes share it.
  std::uint64_t lease_size(std::uint64_t slots, std::uint64_t remainder, std::uint64_t peers,
                           bool packed = false) const;

  /// How long items should take; the target length of a lease while that is not known.
  Duration expected(std::uint64_t items, std::uint64_t slots) const;

  MESH_STATE(done_, busy_s_, largest_, measured_, width_)

 private:
  /// What is worth a lease, even at a job's end. Nothing unless the items are brief.
  std::uint64_t least_size(std::uint64_t slots) const;

  /// Sums in which older items count for less and less.
  double done_ = 0;
  double busy_s_ = 0;
  /// No lease is more than a few times this, however fast the last ones were.
  std::uint64_t largest_ = 0;
  /// Whether a lease has lasted long enough for its rate to mean something.
  bool measured_ = false;
  std::uint64_t width_ = 0;
};

/// Items a second, over the last few seconds.
class RateWindow {
 public:
  void start(Instant now);
  void add(Instant now, std::uint64_t count);
  double rate(Instant now) const;

  MESH_STATE(started_, buckets_)

 private:
  struct Bucket {
    Instant start;
    std::uint64_t count = 0;

    MESH_STATE(start, count)
  };

  std::optional<Instant> started_;
  /// Every job has several windows, and an empty deque takes over 500 bytes.
  std::vector<Bucket> buckets_;
};

}  // namespace mesh
