// Moves a job between the shelves as its state changes, and keeps the sums in step.
#include "jobs/job_index.hpp"

#include "jobs/job.hpp"

namespace mesh {

void JobIndex::note(const Job& job) {
  const msg::JobRecord& record = job.record();
  const Entry now{job.state(),
                  {.done = record.done,
                   .failed = record.failed,
                   .dupes = record.dupes,
                   .open = job.over() || job.endless() ? 0 : job.open_items()}};
  const auto [place, is_new] = entries_.try_emplace(job.id());
  Entry& entry = place->second;
  if (!is_new && entry.state != now.state) unshelve(job, entry.state);
  if (is_new || entry.state != now.state) shelve(job, now.state);
  recount(entry.items, now.items);
  entry = now;
}

void JobIndex::remove(const Job& job) {
  const Entry& entry = entries_.at(job.id());
  unshelve(job, entry.state);
  recount(entry.items, {});
  entries_.erase(job.id());
}

void JobIndex::shelve(const Job& job, msg::JobState state) {
  all_.emplace(state, job.id());
  by_user_[job.user()].emplace(state, job.id());
  ++counts_[state];
}

void JobIndex::unshelve(const Job& job, msg::JobState state) {
  all_.erase({state, job.id()});
  Shelf& own = by_user_.at(job.user());
  own.erase({state, job.id()});
  if (own.empty()) by_user_.erase(job.user());
  if (--counts_.at(state) == 0) counts_.erase(state);
}

void JobIndex::recount(const ItemCounts& from, const ItemCounts& to) {
  sums_.done += to.done - from.done;
  sums_.failed += to.failed - from.failed;
  sums_.dupes += to.dupes - from.dupes;
  sums_.open += to.open - from.open;
}

msg::JobTotals JobIndex::totals() const {
  msg::JobTotals totals{.items_done = sums_.done,
                        .items_failed = sums_.failed,
                        .dupes = sums_.dupes,
                        .items_queued = sums_.open};
  totals.jobs.resize(std::size(wire::EnumValuesJobState()));
  for (const auto& [state, count] : counts_) totals.jobs[static_cast<std::size_t>(state)] = count;
  return totals;
}

void JobIndex::add_newest(msg::JobState state, const msg::JobPageQuery& query, std::size_t count,
                          const std::function<bool(JobId)>& passes,
                          std::vector<JobId>& found) const {
  const auto own = by_user_.find(query.user);
  if (!query.user.empty() && own == by_user_.end()) return;
  const Shelf& shelf = query.user.empty() ? all_ : own->second;
  const JobId before = query.before == JobId::none ? JobId{UINT64_MAX} : query.before;
  auto place = std::make_reverse_iterator(shelf.lower_bound({state, before}));
  for (; count > 0 && place != shelf.rend() && place->first == state; ++place) {
    if (!passes(place->second)) continue;
    found.push_back(place->second);
    --count;
  }
}

}  // namespace mesh
