// The workers that an open job keeps between its items, and when they go.
#include <algorithm>

#include "jobs/held_job.hpp"
#include "jobs/open_settings.hpp"

namespace mesh {

std::vector<std::uint64_t> HeldJob::warm_workers() const {
  std::vector<std::uint64_t> warm;
  if (!open_) return warm;
  const std::uint64_t needed = std::min(slots_, runnable());
  for (auto one = workers_.rbegin();
       one != workers_.rend() && workers_.size() - warm.size() > needed; ++one) {
    if (one->second.idle >= job_settings.worker_linger) warm.push_back(one->first);
  }
  return warm;
}

std::uint64_t HeldJob::keep_warm(std::uint64_t most, Context& context) {
  const std::vector<std::uint64_t> warm = warm_workers();
  std::uint64_t kept = warm.size();
  for (const std::uint64_t key : warm) {
    if (kept <= most && workers_.at(key).idle < open_settings.warm_linger) continue;
    retire(key, context);
    --kept;
  }
  return kept;
}

void HeldJob::keep_warm_beside(Resources& taken, Context& context) {
  if (!open_) return;
  // An idle command holds nothing on a card, and a program's worker yields its own.
  const Resources share{slot_.cpus, slot_.mem_bytes};
  taken.add(share, keep_warm(slots_that_fit(shop_.capacity, taken, share), context));
}

}  // namespace mesh
