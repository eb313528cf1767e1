// Takes occupants away on paper until there is room, and puts back those that were not in the way.
#include "jobs/eviction.hpp"

#include <algorithm>

#include "jobs/order_settings.hpp"

namespace mesh {
namespace {

/// What would be left for a job if some occupants were gone.
class Clearing {
 public:
  Clearing(const Board& board, const OpenJob& job, const Shortage& shortage, const Quotas& promised)
      : draws_(shortage.draws), on_member_(shortage.lane.has_value()) {
    for (const Draw& draw : draws_) {
      counted_.push_back(board.quotas.used(draw.count) + promised.used(draw.count));
    }
    if (!shortage.lane) return;
    slot_ = board.slot_of(job, *shortage.lane);
    capacity_ = board.ledger.unreserved(shortage.lane->member);
    used_ = board.ledger.granted(shortage.lane->member);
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
  bool on_member_;
  Resources slot_;
  Resources capacity_;
  Resources used_;
};

}  // namespace

bool is_leaving(const Occupant& one) {
  const Duration brief = order_settings.worth_preempting;
  const bool is_brief = one.stake->item_length().value_or(forever) < brief && one.age < brief;
  return one.stopping || !one.position || is_brief;
}

Worth worth_of(const Board& board, const Occupant& one) {
  return {board.shares.queue_of(one.stake->sharer).priority, -one.job->place.negated_priority,
          one.age};
}

bool may_preempt(const Board& board, const OpenJob& job, const Stake& other) {
  const QueueUse& own = board.shares.queue_of(job.sharer);
  const QueueUse& theirs = board.shares.queue_of(other.sharer);
  return own.priority > theirs.priority &&
         names(rules_of(board.policy, own.name).preempts, theirs.name);
}

Eviction plan_eviction(const Board& board, const OpenJob& job, const Shortage& shortage,
                       const Quotas& promised, std::vector<Occupant> occupants,
                       std::uint64_t wanted) {
  Clearing clearing(board, job, shortage, promised);
  std::erase_if(occupants, [&](const Occupant& one) {
    if (!one.stopping && (one.job == &job || !may_preempt(board, job, *one.stake))) return true;
    if (is_leaving(one)) clearing.remove(one);
    return is_leaving(one);
  });
  const auto worth = [&](const Occupant& one) { return worth_of(board, one); };
  std::stable_sort(occupants.begin(), occupants.end(),
                   [&](auto& one, auto& other) { return worth(one) < worth(other); });
  Eviction eviction{.coming = clearing.slots()};
  auto end = occupants.begin();
  for (; end != occupants.end() && clearing.slots() < wanted; ++end) clearing.remove(*end);
  eviction.slots = std::min(clearing.slots(), wanted);
  // Some may have held nothing that was lacking.
  while (end != occupants.begin()) {
    clearing.restore(*--end);
    if (clearing.slots() >= eviction.slots) continue;
    clearing.remove(*end);
    if (eviction.victims.empty()) {
      eviction.harm = worth(*end);
    } else {
      std::get<Duration>(eviction.harm) += end->age;
    }
    eviction.victims.push_back(*end);
  }
  return eviction;
}

}  // namespace mesh
