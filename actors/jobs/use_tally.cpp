// Sums use by job.
#include "jobs/use_tally.hpp"

#include <algorithm>

namespace mesh {

msg::JobUse combined(const msg::JobUse& earlier, const msg::JobUse& later) {
  return {later.job(),
          capped_sum(earlier.cpu_us(), later.cpu_us()),
          capped_sum(earlier.wall_us(), later.wall_us()),
          capped_sum(earlier.held_cpu_us(), later.held_cpu_us()),
          capped_sum(earlier.gpu_us(), later.gpu_us()),
          std::max(earlier.peak_rss_bytes(), later.peak_rss_bytes())};
}

void UseTally::add(const msg::JobUse& use, Instant now) {
  msg::JobUse& sum = uses_[use.job()];
  sum = combined(sum, use);
  last_ = now;
  const bool matters = std::max(sum.cpu_us(), sum.wall_us()) >= tally_settings.trifle_us ||
                       uses_.size() >= tally_settings.most_jobs;
  if (matters && !first_) first_ = now;
}

std::optional<Instant> UseTally::due() const {
  if (!first_) return std::nullopt;
  return std::min(*first_ + tally_settings.period, last_ + tally_settings.after_last);
}

std::vector<msg::JobUse> UseTally::take() {
  std::vector<msg::JobUse> all;
  all.reserve(uses_.size());
  for (const auto& [job, use] : uses_) all.push_back(use);
  uses_.clear();
  first_.reset();
  return all;
}

}  // namespace mesh
