// Follows every start of every item, beside the grants and the losses that could explain it.
#include "checkers/item_runs.hpp"

#include <algorithm>

#include "jobs/dispatcher.hpp"

namespace mesh::sim {

void ItemRuns::on_step(const Step& step) {
  if (step.host.owner_present && step.host.when_busy == msg::WhenBusy::evict) {
    note_eviction(step.host.id());
  }
  if (step.self.role == Role::dispatcher) watch_leader(step);
  if (step.self.role == Role::blob_disk &&
      (step.host.blobs->full || step.host.blobs->limits.quota_bytes))
    short_of_room_.insert(step.host.id());
  if (step.self.role == Role::executor) watch_holder(step);
}

void ItemRuns::watch_holder(const Step& step) {
  const MemberId member = step.host.id();
  if (const auto grant = step.mail.payload.as<msg::Grant>()) {
    const RangeSet items{grant->items};
    auto& grants = jobs_[grant->job].grants[member];
    const auto is_same = [&](const Granted& one) { return one.lease == grant->lease; };
    if (std::none_of(grants.begin(), grants.end(), is_same)) {
      grants.push_back({grant->lease, leases_.at(grant->lease).second, items, items});
    }
    // Each start searches these, so a long job's oldest go once they hold nothing.
    constexpr std::size_t grants_kept = 64;
    if (grants.size() > 2 * grants_kept) {
      const auto recent = grants.end() - grants_kept;
      const auto is_spent = [](const Granted& one) { return one.held.empty(); };
      grants.erase(std::remove_if(grants.begin(), recent, is_spent), recent);
    }
  }
  if (const auto end = step.mail.payload.as<msg::EndLease>()) {
    for (auto& [id, job] : jobs_) {
      if (!job.grants.contains(member)) continue;
      for (Granted& granted : job.grants.at(member)) {
        if (granted.lease == end->lease) granted.held = {};
      }
    }
  }
  step.each_sent<msg::Holdings>([&](const Address&, const msg::Holdings& holdings) {
    for (const msg::LeaseState& state : holdings.leases) {
      if (state.given.empty()) continue;
      for (Granted& granted : jobs_[state.job].grants[member]) {
        if (granted.lease == state.lease) granted.held.erase(RangeSet{state.given});
      }
    }
  });
}

/// A member that was given up and is back can hold an item twice, and runs the older lease first.
std::optional<Lending> ItemRuns::lending_of(std::vector<Granted>& grants, std::uint64_t position) {
  std::optional<Lending> newest;
  for (Granted& granted : grants) {
    if (!granted.items.contains(position)) continue;
    newest = granted.lent;
    if (!granted.held.contains(position)) continue;
    granted.held.erase(only(position));
    break;
  }
  return newest;
}

void ItemRuns::watch_leader(const Step& step) {
  const Term term = dynamic_cast<const Dispatcher&>(step.actor).board().term;
  step.each_sent<msg::LeaseStart>([&](const Address& lease, const msg::LeaseStart& start) {
    if (start.grant.empty()) return;
    const Lending lent{term, world_.now()};
    leases_[LeaseId{lease.key}] = {start.holder, lent};
    JobRuns& job = jobs_[start.grant.front().job];
    if (job.first_lent) return;
    job.first_lent = lent;
    job.cap = decode<msg::JobSpec>(start.grant.front().spec).value().max_running;
  });
  if (const auto fleet = step.mail.payload.as<msg::FleetView>()) {
    for (const auto& member : fleet->members) {
      if (member.presence == msg::Presence::lost) write_off(member.record.front().id, term);
    }
    for (const auto& [member, host] : world_.hosts()) {
      if (host.removed) write_off(member, term);
    }
  }
  const auto exited = step.mail.payload.as<msg::Exited>();
  if (exited && !exited->failure.empty()) write_off(leases_.at(LeaseId{exited->key}).first, term);
}

void ItemRuns::on_crash(const Host& host) {
  crashed_[host.id()] = world_.now();
  busy_cpus_.erase(host.id());
  for (auto& [id, job] : jobs_) {
    if (job.grants.contains(host.id())) {
      for (Granted& granted : job.grants.at(host.id())) granted.held = {};
    }
    if (job.running == 0) continue;
    for (auto& [position, pasts] : job.items) {
      for (Past& past : pasts) {
        if (past.ending || past.run.member != host.id()) continue;
        past.ending = Ending::lost;
        --job.running;
      }
    }
  }
}

void ItemRuns::note_lost_payload(JobId job, std::uint64_t position) {
  for (Past& past : jobs_[job].items[position]) past.payload_lost = past.ending.has_value();
}

bool ItemRuns::written_off_since(MemberId member, const Lending& lent) const {
  if (crashed_.contains(member) && crashed_.at(member) >= lent.at) return true;
  const auto terms = written_off_.find(member);
  if (terms == written_off_.end()) return false;
  const auto& [term, at] = *terms->second.rbegin();
  return term > lent.term || (term == lent.term && at >= lent.at);
}

bool ItemRuns::excuses(const JobRuns& job, const Past& past, const Past& again) const {
  if (past.ending == Ending::lost || past.payload_lost) return true;
  // An item that succeeded has failed too, if there was no room for its output.
  const bool could_fail =
      past.ending == Ending::failed || (past.ending && short_of_room_.contains(past.run.member));
  if (could_fail && again.run.attempt > past.run.attempt) return true;
  // An eviction also takes back a finished item whose output waits for room.
  const bool could_stop =
      past.ending == Ending::stopped || (past.ending && short_of_room_.contains(past.run.member));
  if (could_stop && evicted_.contains(past.run.member)) return true;
  // A retry may also cover an item that had finished when its job ended, but was not yet recorded.
  if (past.ending && job.retried) return true;
  return written_off_since(past.run.member, past.lent) ||
         written_off_since(again.run.member, again.lent);
}

void ItemRuns::on_item_start(const ItemRun& run) {
  JobRuns& job = jobs_[run.job];
  const auto lent = lending_of(job.grants[run.member], run.position);
  const std::string item =
      fmt::format("item {} of job {} on member {}", run.position, raw(run.job), raw(run.member));
  if (!lent) return world_.fail(item + " runs without a lease");

  std::vector<Past>& pasts = job.items[run.position];
  const Past now{run, *lent, std::nullopt};
  // Once one run has been given up, its late result may stop any other.
  const bool was_given_up = std::any_of(pasts.begin(), pasts.end(), [&](const Past& past) {
    return written_off_since(past.run.member, past.lent);
  });
  for (const Past& past : pasts) {
    if (!excuses(job, past, now) && !(was_given_up && past.ending == Ending::stopped)) {
      world_.fail(fmt::format("{} runs again, after member {}, for no promised reason", item,
                              raw(past.run.member)));
    }
  }
  if (!pasts.empty()) ++repeats_;
  pasts.push_back(now);
  ++job.running;
  busy_cpus_[run.member] += run.cpus;
  check_room(job, run);
  check_reservations(run.member);
}

void ItemRuns::check_reservations(MemberId member) {
  // A member that has been given up may run items that no leader knows of.
  if (written_off_.contains(member)) return;
  const Host& host = world_.hosts().at(member);
  std::uint64_t cpus = busy_cpus_[member];
  for (const auto& [instance, copy] : host.copies) {
    if (copy->acts_at(host.clock.monotonic(world_.now()))) cpus += copy->reserved_cpus;
  }
  if (cpus > host.record.host.front().cpus) {
    world_.fail(fmt::format("items on member {} run on CPUs that services reserve", raw(member)));
  }
}

void ItemRuns::check_room(const JobRuns& job, const ItemRun& run) {
  if (busy_cpus_[run.member] > world_.hosts().at(run.member).record.host.front().cpus) {
    world_.fail(fmt::format("member {} runs more than it has CPUs for", raw(run.member)));
  }
  if (job.cap == 0 || job.running <= job.cap || job.retried) return;
  // A member that has been given up may run on unseen.
  for (const auto& [member, grants] : job.grants) {
    if (written_off_since(member, *job.first_lent)) return;
  }
  world_.fail(fmt::format("job {} runs more items at once than its cap", raw(run.job)));
}

void ItemRuns::on_item_end(const ItemRun& run, Ending ending) {
  JobRuns& job = jobs_.at(run.job);
  for (Past& past : job.items[run.position]) {
    if (past.ending || past.run.member != run.member) continue;
    past.ending = ending;
    --job.running;
    busy_cpus_[run.member] -= run.cpus;
    return;
  }
}

std::uint64_t ItemRuns::starts(JobId job) const {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return 0;
  std::uint64_t count = 0;
  for (const auto& [position, pasts] : found->second.items) count += pasts.size();
  return count;
}

bool ItemRuns::happened(const ItemRun& run, Ending ending) const {
  const auto job = jobs_.find(run.job);
  if (job == jobs_.end() || !job->second.items.contains(run.position)) return false;
  const auto& pasts = job->second.items.at(run.position);
  return std::any_of(pasts.begin(), pasts.end(), [&](const Past& past) {
    return past.run.member == run.member && past.run.attempt == run.attempt &&
           past.ending == ending;
  });
}

}  // namespace mesh::sim
