// Takes a job's old part out of its sharer's sums, and puts the new one in.
#include "jobs/waiting_sums.hpp"

namespace mesh {

WaitingSums::Sum& WaitingSums::sum_of(Shares::Id sharer) {
  if (sums_.size() <= sharer) sums_.resize(sharer + 1);
  return sums_[sharer];
}

void WaitingSums::replace(const WaitingPart& before, const WaitingPart& after) {
  if (before == after) return;
  Sum& from = sum_of(before.sharer);
  if (before.waits) --from.jobs;
  if (from.items < before.items) --from.wraps;
  from.items -= before.items;
  Sum& to = sum_of(after.sharer);
  if (after.waits) ++to.jobs;
  to.items += after.items;
  if (to.items < after.items) ++to.wraps;
}

std::uint64_t WaitingSums::jobs(Shares::Id sharer) const {
  return sharer < sums_.size() ? sums_[sharer].jobs : 0;
}

std::uint64_t WaitingSums::items(Shares::Id sharer) const {
  if (sharer >= sums_.size()) return 0;
  return sums_[sharer].wraps > 0 ? UINT64_MAX : sums_[sharer].items;
}

}  // namespace mesh
