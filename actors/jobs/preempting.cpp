// Stops running items of lower queues, as few and as young as will make room.
#include <algorithm>
#include <tuple>

#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/pass.hpp"

namespace mesh {
namespace {

bool may_preempt(const Board& board, const OpenJob& job, const OpenJob& other) {
  const QueueUse& own = board.shares.queue_of(job.sharer);
  const QueueUse& theirs = board.shares.queue_of(other.sharer);
  return own.priority > theirs.priority &&
         names(rules_of(board.policy, own.name).preempts, theirs.name);
}

/// What would be left for a job if some occupants were gone.
class Clearing {
 public:
  /// Only the counts.
  Clearing(const Board& board, Draws draws) : draws_(std::move(draws)) {
    for (const Draw& draw : draws_) counted_.push_back(board.quotas.used(draw.count));
  }

  /// Those, and a lane's room on its member.
  Clearing(const Board& board, const OpenJob& job, const Lane& lane)
      : Clearing(board, board.draws_for(job, lane)) {
    on_member_ = true;
    slot_ = board.slot_of(job, lane);
    capacity_ = board.ledger.unreserved(lane.member);
    used_ = board.ledger.granted(lane.member);
  }

  void remove(const Occupant& one) { move(one, false); }
  void restore(const Occupant& one) { move(one, true); }

  std::uint64_t slots() const {
    std::uint64_t least = on_member_ ? slots_that_fit(capacity_, used_, slot_) : UINT64_MAX;
    for (std::size_t index = 0; index < draws_.size(); ++index) {
      const Draw& draw = draws_[index];
      least = std::min(least, (draw.most - std::min(draw.most, counted_[index])) / draw.amount);
    }
    return least;
  }

 private:
  void move(const Occupant& one, bool back) {
    if (on_member_ && back) used_.add(one.stake->slot, 1);
    if (on_member_ && !back) used_.remove(one.stake->slot, 1);
    for (std::size_t index = 0; index < draws_.size(); ++index) {
      for (const Draw& theirs : one.stake->draws) {
        if (theirs.count != draws_[index].count) continue;
        counted_[index] = back ? counted_[index] + theirs.amount : counted_[index] - theirs.amount;
      }
    }
  }

  Draws draws_;
  std::vector<std::uint64_t> counted_;
  bool on_member_ = false;
  Resources slot_;
  Resources capacity_;
  Resources used_;
};

struct Eviction {
  std::uint64_t slots = 0;
  std::vector<Occupant> victims;
  /// The work that it throws away.
  Duration loss{};
};

/// Whether the slot is about to come free, once its lane gets no more.
bool is_leaving(const Occupant& one) {
  const Duration brief = order_settings.worth_preempting;
  const bool is_brief = one.stake->item_length().value_or(forever) < brief && one.age < brief;
  return one.stopping || !one.position || is_brief;
}

Eviction plan(const Board& board, const OpenJob& job, Clearing clearing,
              std::vector<Occupant> occupants, std::uint64_t wanted) {
  std::erase_if(occupants, [&](const Occupant& one) {
    if (!one.stopping && !may_preempt(board, job, *one.job)) return true;
    if (is_leaving(one)) clearing.remove(one);
    return is_leaving(one);
  });
  const auto worth = [&](const Occupant& one) {
    return std::tuple{board.shares.queue_of(one.job->sharer).priority,
                      -one.job->place.negated_priority, one.age};
  };
  std::stable_sort(occupants.begin(), occupants.end(),
                   [&](auto& one, auto& other) { return worth(one) < worth(other); });
  auto end = occupants.begin();
  for (; end != occupants.end() && clearing.slots() < wanted; ++end) clearing.remove(*end);
  Eviction eviction{std::min(clearing.slots(), wanted)};
  // Some may have held nothing that was lacking.
  while (end != occupants.begin()) {
    clearing.restore(*--end);
    if (clearing.slots() >= eviction.slots) continue;
    clearing.remove(*end);
    eviction.victims.push_back(*end);
    eviction.loss += end->age + 1ms;
  }
  return eviction;
}

}  // namespace

const std::vector<MemberId>& LendingPass::preemptible(const OpenJob& job) {
  const QueueUse& own = board_.shares.queue_of(job.sharer);
  const auto [place, is_new] = preemptible_.try_emplace(own.name);
  const auto holds_less = [&](const QueueUse& one) {
    return one.priority < own.priority && one.held > 0;
  };
  const std::vector<QueueUse>& queues = board_.shares.queues();
  if (!is_new || std::none_of(queues.begin(), queues.end(), holds_less)) return place->second;
  for (const auto& [member, holder] : board_.holders) {
    const auto is_prey = [&](LeaseId lease) {
      ++work_;
      const Loan& loan = board_.loans.at(lease);
      return loan.state.left > 0 && may_preempt(board_, job, board_.job_of(loan));
    };
    if (std::any_of(holder.loans.begin(), holder.loans.end(), is_prey)) {
      place->second.push_back(member);
    }
  }
  return place->second;
}

/// Only a round over the whole fleet knows that there is no room elsewhere, nor any being made.
std::uint64_t LendingPass::preempt(OpenJob& job, std::uint64_t wanted) {
  if (!round_.whole_fleet || !board_.shares.queue_of(job.sharer).preempts) return 0;
  std::vector<Lane> lanes;
  for (const MemberId member : preemptible(job)) add_eligible(job, member, lanes);
  std::stable_partition(lanes.begin(), lanes.end(),
                        [&](const Lane& lane) { return job.kept.contains(raw(lane.member)); });
  const auto plan_on = [&](const Lane& lane, std::uint64_t slots) {
    work_ += 2 * board_.holders.at(lane.member).loans.size();
    return plan(board_, job, {board_, job, lane}, occupants_of(board_, lane.member), slots);
  };
  std::vector<std::pair<Duration, Lane>> by_loss;
  for (const Lane& lane : lanes) {
    const bool is_kept = job.kept.contains(raw(lane.member));
    if (!is_kept && by_loss.size() >= wanted * order_settings.choices) break;
    if (claim_on(lane.member).meets(job, lane) || spares_owner(board_, job, lane)) continue;
    const Eviction least = plan_on(lane, 1);
    if (least.slots > 0 && !is_in_doubt(job, lane)) by_loss.emplace_back(least.loss, lane);
  }
  std::sort(by_loss.begin(), by_loss.end());
  std::uint64_t covered = 0;
  // Several lanes of a member would each count on the same CPUs.
  std::set<MemberId> promised;
  for (auto one = by_loss.begin(); one != by_loss.end() && covered < wanted; ++one) {
    const Lane& lane = one->second;
    const Eviction eviction = plan_on(lane, wanted - covered);
    if (eviction.slots == 0 || !promised.insert(lane.member).second) continue;
    covered += eviction.slots;
    evict(eviction.victims);
    keep(job, {lane, {eviction.slots, context_.now(), context_.now()}});
  }
  return covered;
}

/// For one slot at a time, since members that have room for it are yet to be found.
void LendingPass::preempt_for_counts(OpenJob& job) {
  if (!round_.whole_fleet || !board_.shares.queue_of(job.sharer).preempts) return;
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
  evict(plan(board_, job, {board_, draws}, std::move(occupants), 1).victims);
}

void LendingPass::evict(const std::vector<Occupant>& victims) {
  std::map<LeaseId, RangeSet> by_lease;
  for (const Occupant& victim : victims) {
    if (victim.position) by_lease[victim.loan->id()].insert(only(*victim.position));
  }
  for (const auto& [lease, items] : by_lease) {
    Loan& loan = board_.loans.at(lease);
    OpenJob& job = board_.job_of(loan);
    const msg::QueueRules& rules = rules_of(board_.policy, board_.line_of(job).tenant.queue);
    job.preempted += items.count();
    // Or the next of its items would take the slot.
    for (const LeaseId other : job.stake(loan.lane()).working) {
      if (other != lease) board_.recall(board_.loans.at(other), context_);
    }
    board_.cut(loan, UINT64_MAX, items, context_, {rules.warning_signal, rules.warning_grace_ms});
  }
}

}  // namespace mesh
