// Merges steals and expiries, the more coarsely the more there are.
#include "jobs/incidents.hpp"

#include <algorithm>

#include "jobs/watcher_settings.hpp"

namespace mesh {

void Incidents::note_steal(JobId job, MemberId victim, MemberId thief, std::uint64_t items,
                           std::uint64_t wall_ms) {
  ++steals_;
  items_stolen_ += items;
  add({.wall_ms = wall_ms,
       .kind = msg::EventKind::stolen,
       .member = victim,
       .other = thief,
       .job = job,
       .amount = items});
}

void Incidents::note_expiry(JobId job, MemberId holder, std::uint64_t items,
                            std::uint64_t wall_ms) {
  ++expiries_;
  add({.wall_ms = wall_ms,
       .kind = msg::EventKind::expired,
       .member = holder,
       .job = job,
       .amount = items});
}

void Incidents::add(msg::FleetEvent event) {
  if (merge(event)) return;
  if (news_.size() >= watcher_settings.distinct_events) {
    event.member = event.other = MemberId::none;
    if (merge(event)) return;
  }
  if (news_.size() >= 2 * watcher_settings.distinct_events) {
    event.job = JobId::none;
    if (merge(event)) return;
  }
  news_.push_back(std::move(event));
}

bool Incidents::merge(const msg::FleetEvent& event) {
  const auto alike = std::find_if(news_.begin(), news_.end(), [&](const msg::FleetEvent& one) {
    return one.kind == event.kind && one.job == event.job && one.member == event.member &&
           one.other == event.other;
  });
  if (alike == news_.end()) return false;
  alike->amount += event.amount;
  ++alike->times;
  return true;
}

}  // namespace mesh
