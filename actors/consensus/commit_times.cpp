// Sorts commits into a fixed set of buckets.
#include "consensus/commit_times.hpp"

#include <algorithm>
#include <array>

namespace mesh {
namespace {

/// From a lone member on a fast disk to a fleet that is about to give up on its leader.
constexpr auto bounds = std::to_array<Duration>(
    {250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s});

}  // namespace

void CommitTimes::add(Term term, Duration took) {
  if (term != term_ || counts_.empty()) {
    term_ = term;
    counts_.assign(bounds.size() + 1, 0);
    sum_ = {};
  }
  const auto bucket = std::lower_bound(bounds.begin(), bounds.end(), took) - bounds.begin();
  ++counts_.at(static_cast<std::size_t>(bucket));
  sum_ += took;
}

msg::CommitLatency CommitTimes::in_term(Term term) const {
  msg::CommitLatency latency;
  for (const Duration bound : bounds) {
    latency.bounds_ns.push_back(static_cast<std::uint64_t>(bound.count()));
  }
  if (term == term_) {
    latency.counts = counts_;
    latency.sum_ns = static_cast<std::uint64_t>(sum_.count());
  }
  latency.counts.resize(bounds.size() + 1);
  return latency;
}

}  // namespace mesh
