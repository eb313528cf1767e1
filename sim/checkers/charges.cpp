// Sums each leader's leases anew after each of its steps.
#include "checkers/charges.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "jobs/dispatcher.hpp"

namespace mesh::sim {
namespace {

/// Says whether that is a change.
bool note_slots_in_use(const Board& board, Lent& lent) {
  std::map<std::pair<JobId, Lane>, std::uint64_t> in_use;
  for (const auto& [id, loan] : board.loans) {
    if (loan.state.left > 0) in_use[{loan.state.job, loan.lane()}] += loan.state.left;
  }
  for (auto& [key, items] : in_use) items = std::min(items, lent.grants.at(key).first);
  return std::exchange(lent.in_use, in_use) != in_use;
}

Tallies tallies_of(const Board& board, const msg::ServiceCharge& service, MemberId member) {
  const auto holder = board.holders.find(member);
  const msg::JobSpec spec{.user = service.user, .queue = service.queue, .project = service.project};
  Tallies tallies;
  add_slots(board.policy,
            {&spec, holder == board.holders.end() ? nullptr : &holder->second.record(), 1,
             service.cpus, service.mem_bytes, service.gpu_millis, service.resources},
            tallies);
  return tallies;
}

Tallies sum_up(const Board& board, const Lent& lent) {
  Tallies tallies;
  for (const auto& [key, slots] : lent.in_use) {
    const auto& [job, lane] = key;
    const msg::JobSpec& granted = lent.grants.at(key).second;
    const msg::MemberRecord& member = board.holders.at(lane.member).record();
    const Resources slot =
        slot_on(demand_of(granted), is_kernel(granted.programs, lane.variant), member, lane.cards);
    const Needs needs = needs_of(slot, granted.resources);
    add_slots(
        board.policy,
        {&granted, &member, slots, needs.cpus, needs.mem_bytes, needs.gpu_millis, needs.resources},
        tallies);
  }
  for (std::size_t index = 0; index < lent.services.size(); ++index) {
    const MemberId source = index < lent.sources.size() ? lent.sources[index] : MemberId::none;
    Tallies own = tallies_of(board, lent.services[index], lent.services[index].member);
    own.merge(tallies_of(board, lent.services[index], source));
    for (auto& [name, tally] : own) {
      tally.used += tallies[name].used;
      tallies[name] = tally;
    }
  }
  return tallies;
}

bool holds_other_lease(const Board& board, LeaseId lease) {
  const Loan& loan = board.loans.at(lease);
  return *board.jobs.at(loan.state.job).stake(loan.lane()).working.begin() != lease;
}

}  // namespace

bool is_losing_a_seat(const Board& board, const OpenJob& job) {
  return job.ranks != 0 && std::any_of(job.loans.begin(), job.loans.end(), [&](LeaseId lease) {
           const Loan& loan = board.loans.at(lease);
           return !loan.unsettled.empty() && (!loan.is_seat() || loan.is_leaving());
         });
}

void Charges::on_step(const Step& step) {
  if (step.self.role != Role::dispatcher) return;
  const Board& board = dynamic_cast<const Dispatcher&>(step.actor).board();
  Lent& lent = leaders_[board.term];
  follow(step, board, lent);
  is_calm_ = is_calm_ && leaders_.size() == 1 && board.policy.version <= 1;
  if (board.policy.version != policy_.version) policy_ = board.policy;
  if (board.policy.version == 0) return;

  bool lends = false;
  step.each_sent<msg::LeaseStart>([&](const Address&, const msg::LeaseStart& start) {
    if (start.grant.empty()) return;
    lends = true;
    check_grant(board, lent, start.grant.front(), start.holder);
  });
  check_preemptions(step, board, lent);
  const Payload& mail = step.mail.payload;
  const bool rules_differ =
      mail.is<msg::PolicyNews>() || mail.is<msg::JobOpened>() || mail.is<msg::FleetView>();
  if (!note_slots_in_use(board, lent) && !rules_differ && lent.counts == board.quotas.counts())
    return;

  lent.counts = board.quotas.counts();
  const Tallies before = std::exchange(lent.tallies, sum_up(board, lent));
  for (const auto& [name, tally] : lent.tallies) {
    const bool rose = !before.contains(name) || before.at(name).used < tally.used;
    if (lends && rose && tally.used > tally.most) {
      world_.fail(fmt::format("the leader has lent {} of {}, whose most is {}", tally.used, name,
                              tally.most));
    }
    if (rose && tally.used == tally.most) ++counts_.at("a limit reached");
    if (tally.used > tally.most && mail.is<msg::PolicyNews>()) {
      ++counts_.at("a limit lowered below its use");
    }
  }
  check_counts(board, lent.tallies);
}

void Charges::follow(const Step& step, const Board& board, Lent& lent) {
  const Payload& mail = step.mail.payload;
  if (const auto reserve = mail.as<msg::Reserve>()) lent.services = reserve->charges;
  if (const auto sources = mail.as<msg::ChargeSources>()) lent.sources = sources->members;
  if (mail.is<msg::JobOpened>() || mail.is<msg::JobsKnown>()) {
    for (const auto& [id, job] : board.jobs) {
      msg::JobSpec& known = lent.specs[id];
      const msg::JobSpec old = std::exchange(known, decode<msg::JobSpec>(job.spec).value());
      if (old.revision == known.revision) continue;
      is_calm_ = false;
      if (job.charged > 0 && old.cpus != known.cpus) ++counts_.at("a running job's needs changed");
    }
  }
  step.each_sent<msg::LeaseStart>([&](const Address& lease, const msg::LeaseStart& start) {
    const auto found = board.loans.find(LeaseId{lease.key});
    if (found == board.loans.end()) return;
    const Loan& loan = found->second;
    auto& [slots, spec] = lent.grants[{loan.state.job, loan.lane()}];
    slots = start.grant.empty() ? loan.state.slots : start.grant.front().slots;
    if (loan.state.left == 0) return;
    if (!holds_other_lease(board, loan.id())) spec = lent.specs.at(loan.state.job);
    if (loan.backfill_for != JobId::none) ++counts_.at("a lease in a gap");
  });
}

void Charges::check_grant(const Board& board, const Lent& lent, const msg::Grant& grant,
                          MemberId holder) {
  const msg::JobSpec& spec = lent.specs.at(grant.job);
  const std::vector<std::string>& hosts = rules_of(board.policy, spec.queue).hosts;
  const std::string& name = board.holders.at(holder).record().name;
  if (!hosts.empty() && std::count(hosts.begin(), hosts.end(), name) == 0) {
    world_.fail(
        fmt::format("job {} was lent to {}, which its queue may not use", raw(grant.job), name));
  }
  if (board.jobs.at(grant.job).held) {
    world_.fail(fmt::format("job {} was lent while it was held", raw(grant.job)));
  }
}

void Charges::check_counts(const Board& board, const Tallies& tallies) {
  if (board.holders.empty()) return;
  std::multiset<std::pair<std::string, std::uint64_t>> ours;
  std::multiset<std::pair<std::string, std::uint64_t>> theirs;
  for (const auto& [name, tally] : tallies) ours.emplace(tally.resource, tally.used);
  for (const auto& [count, used] : board.quotas.counts()) theirs.emplace(count.resource, used);
  if (ours != theirs) {
    world_.fail(fmt::format("the leader counts {}, and has lent {}", theirs, ours));
  }
  const auto holds = [](const Sharer& sharer) { return sharer.held > 0; };
  const std::vector<Sharer>& sharers = board.shares.sharers();
  if (board.loans.empty() && std::any_of(sharers.begin(), sharers.end(), holds)) {
    world_.fail("somebody's share is still charged, with no lease");
  }
}

void Charges::check_preemptions(const Step& step, const Board& board, Lent& lent) {
  std::map<JobId, std::uint64_t> now;
  step.each_sent<msg::Cut>([&](const Address&, const msg::Cut& cut) {
    const auto loan = board.loans.find(cut.lease);
    if (cut.stop.empty() || loan == board.loans.end()) return;
    const OpenJob& job = board.jobs.at(loan->second.state.job);
    now[job.id] = job.preempted;
    if (job.preempted <= lent.preempted[job.id]) return;
    ++counts_.at("an item preempted");
    runs_.note_eviction(loan->second.holder);
    const auto preempts_it = [&](const auto& one) {
      const auto& prey = rules_of(board.policy, lent.specs.at(one.first).queue).preempts;
      const bool waits = !one.second.backlog.empty() || is_losing_a_seat(board, one.second);
      return waits && !one.second.held &&
             std::count(prey.begin(), prey.end(),
                        lent.grants.at({job.id, loan->second.lane()}).second.queue) > 0;
    };
    if (std::none_of(board.jobs.begin(), board.jobs.end(), preempts_it)) {
      world_.fail(
          fmt::format("job {} was preempted, and no job that may do so waits", raw(job.id)));
    }
  });
  for (const auto& [job, count] : now) lent.preempted[job] = count;
}

void Charges::on_item_start(const ItemRun& run) {
  ++running_[{run.job, run.member}];
  if (!is_calm_ || runs_.any_written_off() || policy_.version == 0) return;
  Tallies tallies;
  for (const auto& [key, count] : running_) {
    const msg::JobSpec& spec = leaders_.begin()->second.specs.at(key.first);
    if (!spec.programs.empty()) continue;
    add_slots(policy_,
              {&spec, &world_.hosts().at(key.second).record, count, spec.cpus, spec.mem_bytes,
               spec.gpu_millis, spec.resources},
              tallies);
  }
  for (const auto& [name, tally] : tallies) {
    if (tally.used > tally.most) world_.fail(fmt::format("more runs than {} allows", name));
  }
}

void Charges::on_item_end(const ItemRun& run, Ending /*ending*/) {
  --running_[{run.job, run.member}];
}

void Charges::count(ProbeCounts& probes) const {
  probes.insert(counts_.begin(), counts_.end());
}

}  // namespace mesh::sim
