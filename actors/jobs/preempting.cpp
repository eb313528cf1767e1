// What a pass takes from lower queues, for a job that finds no room.
#include <algorithm>

#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/pass.hpp"

namespace mesh {
namespace {

bool has_prey(const Shares& shares, const QueueUse& own) {
  const auto is_lower = [&](const QueueUse& one) {
    return one.priority < own.priority && one.held > 0;
  };
  return own.preempts && std::any_of(shares.queues().begin(), shares.queues().end(), is_lower);
}

}  // namespace

bool LendingPass::may_preempt_instead(const OpenJob& job, const Lane& lane) const {
  return has_prey(board_.shares, board_.shares.queue_of(job.sharer)) &&
         job.stake(lane).item_length().value_or(forever) >= order_settings.worth_preempting;
}

const std::vector<MemberId>& LendingPass::preemptible(const OpenJob& job) {
  const QueueUse& own = board_.shares.queue_of(job.sharer);
  const auto [place, is_new] = preemptible_.try_emplace(own.name);
  if (!is_new || !has_prey(board_.shares, own)) return place->second;
  for (const auto& [member, holder] : board_.holders) {
    const auto is_prey = [&](LeaseId lease) {
      ++work_;
      const Loan& loan = board_.loans.at(lease);
      return loan.state.left > 0 &&
             may_preempt(board_, job, board_.job_of(loan).stake(loan.lane()));
    };
    if (std::any_of(holder.loans.begin(), holder.loans.end(), is_prey)) {
      place->second.push_back(member);
    }
  }
  return place->second;
}

Eviction LendingPass::plan_on(const OpenJob& job, const Lane& lane, std::uint64_t slots) {
  work_ += 2 * board_.holders.at(lane.member).loans.size();
  return plan_eviction(board_, job, {lane, board_.draws_for(job, lane)}, promised_,
                       occupants_of(board_, lane.member), slots);
}

/// The least harmful first, and one on each member, since its lanes count on the same CPUs.
std::vector<Lane> LendingPass::lanes_to_clear(OpenJob& job, std::uint64_t wanted) {
  std::vector<Lane> lanes;
  for (const MemberId member : preemptible(job)) add_eligible(job, member, lanes);
  std::stable_partition(lanes.begin(), lanes.end(),
                        [&](const Lane& lane) { return job.kept.contains(raw(lane.member)); });
  std::vector<std::pair<decltype(Eviction::harm), Lane>> by_harm;
  for (const Lane& lane : lanes) {
    const bool is_kept = job.kept.contains(raw(lane.member));
    if (!is_kept && by_harm.size() >= wanted * order_settings.eviction_choices) break;
    if (claim_on(lane.member).meets(job, lane) || spares_owner(board_, job, lane)) continue;
    const Eviction least = plan_on(job, lane, 1);
    if (least.slots > 0 && !is_in_doubt(job, lane)) by_harm.emplace_back(least.harm, lane);
  }
  std::sort(by_harm.begin(), by_harm.end());
  lanes.clear();
  std::set<MemberId> members;
  for (const auto& [harm, lane] : by_harm) {
    if (members.insert(lane.member).second) lanes.push_back(lane);
  }
  return lanes;
}

/// Only a round over the whole fleet knows that there is no room elsewhere, nor any being made.
std::uint64_t LendingPass::preempt(OpenJob& job, std::uint64_t wanted) {
  if (!round_.whole_fleet || !board_.shares.queue_of(job.sharer).preempts) return 0;
  const std::vector<Lane> lanes = lanes_to_clear(job, wanted);
  std::uint64_t coming = 0;
  for (const Lane& lane : lanes) coming += std::min(plan_on(job, lane, 0).coming, wanted);
  std::uint64_t lacking = wanted - std::min(wanted, coming);
  std::uint64_t covered = 0;
  for (auto lane = lanes.begin(); lane != lanes.end() && covered < wanted; ++lane) {
    const std::uint64_t here = std::min(plan_on(job, *lane, 0).coming, wanted - covered);
    const Eviction eviction = plan_on(job, *lane, here + lacking);
    if (eviction.slots == 0) continue;
    lacking -= eviction.slots - here;
    covered += eviction.slots;
    promised_.recount(board_.draws_for(job, *lane), 0, eviction.slots);
    evict(eviction.victims);
    keep(job, {*lane, {eviction.slots, context_.now(), context_.now()}}, true);
  }
  return covered;
}

/// Whether a member has room for one slot, or could be given it, whatever the fleet's counts.
bool LendingPass::could_place(const OpenJob& job) {
  const Line& line = board_.line_of(job);
  const auto has_room = [&](MemberId member) {
    std::vector<Lane> lanes;
    add_eligible(job, member, lanes);
    return std::any_of(lanes.begin(), lanes.end(), [&](const Lane& lane) {
      const Needs needs = needs_of(board_.slot_of(job, lane), job.demand.resources);
      const Shortage shortage{lane, member_draws(board_.policy, line.tenant, needs,
                                                 board_.holders.at(member).record())};
      return !claim_on(member).meets(job, lane) && !spares_owner(board_, job, lane) &&
             !job.bar(lane, context_.now()).stands(context_.now()) &&
             plan_eviction(board_, job, shortage, promised_, occupants_of(board_, member), 1)
                     .slots > 0;
    });
  };
  const std::vector<MemberId>& others = preemptible(job);
  return std::any_of(free_.begin(), free_.end(),
                     [&](const auto& one) { return has_room(one.second); }) ||
         std::any_of(others.begin(), others.end(), has_room);
}

/// For one slot at a time, since members that have room for more are yet to be found.
void LendingPass::preempt_for_counts(OpenJob& job) {
  if (!round_.whole_fleet || preemptible(job).empty()) return;
  const Draws& draws = board_.line_of(job).draws;
  const auto is_claimed = [&](const Draw& draw) {
    return board_.claim_before(job, draw.count) != nullptr;
  };
  if (std::any_of(draws.begin(), draws.end(), is_claimed)) return;
  std::vector<Occupant> occupants;
  for (const MemberId member : preemptible(job)) {
    for (const Occupant& one : occupants_of(board_, member)) {
      ++work_;
      if (!one.stake->draws.empty()) occupants.push_back(one);
    }
  }
  const Eviction eviction =
      plan_eviction(board_, job, {{}, draws}, promised_, std::move(occupants), 1);
  if (!eviction.victims.empty() && could_place(job)) evict(eviction.victims);
}

void LendingPass::evict(const std::vector<Occupant>& victims) {
  std::map<LeaseId, RangeSet> by_lease;
  for (const Occupant& victim : victims) {
    if (victim.position) by_lease[victim.loan->id()].insert(only(*victim.position));
  }
  for (const auto& [lease, items] : by_lease) {
    Loan& loan = board_.loans.at(lease);
    OpenJob& job = board_.job_of(loan);
    const msg::QueueRules& rules = rules_of(board_.policy, job.stake(loan.lane()).tenant.queue);
    if (job.ranks != 0) {
      OpenGang& gang = board_.gangs.at(job.id);
      if (gang.disbanding) continue;
      job.preempted += gang.replays ? 1 : job.charged;
      gang.yields = true;
      board_.unseat(loan, context_, {rules.warning_signal, rules.warning_grace_ms});
      continue;
    }
    job.preempted += items.count();
    // Or the next of its items would take the slot.
    for (const LeaseId other : job.stake(loan.lane()).working) {
      if (other != lease) board_.recall(board_.loans.at(other), context_);
    }
    board_.cut(loan, UINT64_MAX, items, context_, {rules.warning_signal, rules.warning_grace_ms});
  }
}

}  // namespace mesh
