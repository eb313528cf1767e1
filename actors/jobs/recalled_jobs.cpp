// A cache that may pass its limits for as long as something waits for what it holds.
#include "jobs/recalled_jobs.hpp"

#include <algorithm>
#include <utility>

namespace mesh {

bool RecalledJobs::want(JobId id) {
  const auto found = held_.find(id);
  if (found != held_.end()) {
    found->second.wanted_at = trims_;
    return true;
  }
  if (!reading_.contains(raw(id))) lacking_.insert(only(raw(id)));
  return false;
}

void RecalledJobs::hold(JobId id, std::uint64_t bytes, std::uint64_t changed_at) {
  held_[id] = {.bytes = bytes, .changed_at = changed_at, .wanted_at = trims_};
  bytes_ += bytes;
}

void RecalledJobs::release(JobId id) {
  bytes_ -= held_.at(id).bytes;
  held_.erase(id);
}

std::vector<JobId> RecalledJobs::trim(const DormancySettings& settings, std::uint64_t written) {
  const std::uint64_t now = trims_++;
  const auto fits = [&](std::uint64_t quarters) {
    return held_.size() <= settings.recalled_jobs * quarters / 4 &&
           bytes_ <= settings.recalled_bytes * quarters / 4;
  };
  std::vector<JobId> gone;
  if (fits(4)) return gone;
  std::vector<std::pair<std::uint64_t, JobId>> spare;
  for (const auto& [id, one] : held_) {
    if (one.wanted_at < now && one.changed_at <= written) spare.emplace_back(one.wanted_at, id);
  }
  std::sort(spare.begin(), spare.end());
  // With room to spare, so that the next job does not cost another sort.
  for (auto next = spare.begin(); next != spare.end() && !fits(3); ++next) {
    release(next->second);
    gone.push_back(next->second);
  }
  return gone;
}

const RangeSet& RecalledJobs::begin_reading() {
  return reading_ = std::exchange(lacking_, {});
}

RangeSet RecalledJobs::end_reading() {
  return std::exchange(reading_, {});
}

}  // namespace mesh
