// How much of each sharer's work waits, kept up as jobs change, so that nobody walks them all.
#pragma once

#include <cstdint>
#include <vector>

#include "policy/shares.hpp"

namespace mesh {

/// What one job adds.
struct WaitingPart {
  Shares::Id sharer = 0;
  /// The job has no slot, and could use one or is held.
  bool waits = false;
  std::uint64_t items = 0;

  bool operator==(const WaitingPart&) const = default;

  MESH_STATE(sharer, waits, items)
};

class WaitingSums {
 public:
  void replace(const WaitingPart& before, const WaitingPart& after);

  std::uint64_t jobs(Shares::Id sharer) const;
  /// UINT64_MAX if they are more.
  std::uint64_t items(Shares::Id sharer) const;

  MESH_STATE(sums_)

 private:
  struct Sum {
    std::uint64_t jobs = 0;
    /// Modulo 2^64, and how often that has wrapped: two endless jobs are enough for it.
    std::uint64_t items = 0;
    std::uint64_t wraps = 0;

    MESH_STATE(jobs, items, wraps)
  };

  Sum& sum_of(Shares::Id sharer);

  std::vector<Sum> sums_;
};

}  // namespace mesh
