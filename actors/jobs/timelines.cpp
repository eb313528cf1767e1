// Notes each lease's end and each result in constant time, and draws up a timeline when asked.
#include "jobs/timelines.hpp"

#include <algorithm>
#include <tuple>

#include "jobs/watcher_settings.hpp"

namespace mesh {

std::uint64_t done_in(const Loan& loan) {
  return std::min(loan.items, std::max(loan.state.done, loan.settled));
}

RateSeries::RateSeries(Instant start)
    : start_(start), last_(start), interval_(watcher_settings.rate_interval) {}

void RateSeries::reach(Instant now) {
  const auto needed = [&] { return static_cast<std::size_t>((now - start_) / interval_) + 1; };
  while (needed() > watcher_settings.rate_points) {
    std::vector<std::uint64_t> wider((counts_.size() + 1) / 2);
    for (std::size_t i = 0; i < counts_.size(); ++i) wider[i / 2] += counts_[i];
    counts_ = std::move(wider);
    interval_ *= 2;
  }
  counts_.resize(needed());
}

void RateSeries::add(Instant now, std::uint64_t count) {
  reach(now);
  counts_.back() += count;
  last_ = now;
}

std::vector<std::pair<Instant, double>> RateSeries::points(Instant until, bool is_final) const {
  RateSeries whole = *this;
  whole.reach(until);
  std::vector<std::pair<Instant, double>> points;
  const std::size_t size = whole.counts_.size();
  // A sliver of an interval would make a spike.
  const std::size_t plain = size - std::min<std::size_t>(size, is_final ? 2 : 1);
  Instant at = start_;
  for (std::size_t i = 0; i < plain; ++i) {
    at += whole.interval_;
    points.emplace_back(at, static_cast<double>(whole.counts_[i]) / to_seconds(whole.interval_));
  }
  if (!is_final || until == at) return points;
  std::uint64_t rest = 0;
  for (std::size_t i = plain; i < size; ++i) rest += whole.counts_[i];
  points.emplace_back(until, static_cast<double>(rest) / to_seconds(until - at));
  return points;
}

Timelines::Entry Timelines::entry_of(const Loan& loan, msg::LeaseEnding ending, Instant end) {
  return {loan.id(), loan.holder, loan.victim, loan.opened, end, loan.items, done_in(loan), ending};
}

Timelines::Past& Timelines::touch(JobId job) {
  const auto entry = pasts_.try_emplace(job).first;
  pasts_.move_to_back(entry);
  return entry->second;
}

void Timelines::make_room() {
  while (pasts_.size() > watcher_settings.jobs_kept || leases_ > watcher_settings.leases_kept) {
    const JobId job = pasts_.begin()->first;
    leases_ -= pasts_.begin()->second.leases.size();
    pasts_.erase(job);
  }
}

void Timelines::note_end(const Loan& loan, msg::LeaseEnding ending, Instant now) {
  Past& past = touch(loan.state.job);
  if (past.leases.size() == watcher_settings.leases_per_job) {
    past.dropped = past.leases.front().end;
    past.leases.pop_front();
    --leases_;
  }
  past.leases.push_back(entry_of(loan, ending, now));
  ++leases_;
  make_room();
}

void Timelines::count(JobId job, std::uint64_t items, Instant lent, Instant now) {
  if (items == 0) return;
  Past& past = touch(job);
  if (!past.rates) past.rates.emplace(lent);
  past.rates->add(now, items);
  make_room();
}

msg::JobTimeline Timelines::of(JobId job, const std::vector<const Loan*>& open, bool over,
                               Instant now, std::uint64_t wall_ms) const {
  static const Past nothing;
  const auto found = pasts_.find(job);
  const Past& past = found == pasts_.end() ? nothing : found->second;
  const auto wall_of = [&](Instant then) { return wall_ms - std::min(wall_ms, to_ms(now - then)); };

  std::vector<Entry> entries(past.leases.begin(), past.leases.end());
  for (const Loan* loan : open) entries.push_back(entry_of(*loan, msg::LeaseEnding::open, now));
  std::sort(entries.begin(), entries.end(), [](const Entry& left, const Entry& right) {
    return std::tie(left.start, left.lease) < std::tie(right.start, right.lease);
  });
  const Instant first = entries.empty() ? now : entries.front().start;
  msg::JobTimeline timeline{.now_ms = wall_ms, .since_ms = wall_of(past.dropped.value_or(first))};
  for (const Entry& one : entries) {
    const std::uint64_t end_ms = one.ending == msg::LeaseEnding::open ? 0 : wall_of(one.end);
    timeline.leases.emplace_back(one.lease, one.member, one.victim, wall_of(one.start), end_ms,
                                 one.items, one.done, one.ending);
  }
  if (!past.rates) return timeline;
  for (const auto& [at, rate] : past.rates->points(over ? past.rates->last() : now, over)) {
    timeline.rates.emplace_back(wall_of(at), rate);
  }
  return timeline;
}

}  // namespace mesh
