// Whose turn it is to checkpoint, and when to seal.
#include "gangs/checkpoint_scheduler.hpp"

#include <algorithm>

#include "gangs/replay_plan.hpp"
#include "gangs/replay_settings.hpp"

namespace mesh {
namespace {

Duration period_of(const msg::JobSpec& spec) {
  return spec.checkpoint_every_ms == 0 ? replay_settings.default_period
                                       : from_ms(spec.checkpoint_every_ms);
}

bool is_running(const msg::GangRecord& record, const GangSight& sight, std::uint32_t rank) {
  const RankSight& seen = sight.ranks[rank];
  return seen.speaks_of(record.ranks[rank]) && seen.checkin.phase == msg::RankPhase::running;
}

/// One that has been asked before saves at its next safe point in any case.
bool may_be_called(const msg::GangRecord& record, const GangSight& sight, std::uint32_t rank) {
  return rank < record.ranks.size() && is_running(record, sight, rank) &&
         sight.ranks[rank].checkin.saving == msg::RankSaving::none;
}

}  // namespace

bool CheckpointScheduler::advance(const msg::GangRecord& record, GangSight& sight,
                                  Context& context) {
  const Instant now = context.now();
  if (!record.running) return std::exchange(sight.seal, {}).call != 0;
  if (record.launch != launch_) start_launch(record, sight, now);
  enqueue(record, sight, now);

  bool changed = false;
  if (patience_ends(record, sight) <= now) {
    changed = std::exchange(sight.seal, {}).call != 0;
    called_.reset();
    since_ = now;
    // Logs that fill without pause must not put the seal off for ever.
    const bool is_overdue = record.checkpoints >= sealed_at_ + record.ranks.size();
    const bool seals = may_seal(record, sight);
    if (!(seals && is_overdue) && call_next(record, sight, now)) {
      changed = true;
    } else if (seals) {
      sealed_at_ = record.checkpoints;
      sight.seal = {next_call(sight.term, now), record.checkpoints, record.last_id};
      changed = true;
    }
  }

  const Instant patience = patience_ends(record, sight);
  const Instant due = patience > now ? std::min(patience, next_round_) : next_round_;
  if (due < alarm_ || alarm_ <= now) {
    alarm_ = due;
    context.after(due - now, msg::Tick{.serial = timer});
  }
  return changed;
}

void CheckpointScheduler::start_launch(const msg::GangRecord& record, const GangSight& sight,
                                       Instant now) {
  launch_ = record.launch;
  calls_.resize(record.ranks.size());
  queue_.clear();
  called_.reset();
  next_round_ = now + period_of(sight.spec);
  sealed_at_ = record.coordinated_at;
}

/// The fullest logs come first.
void CheckpointScheduler::enqueue(const msg::GangRecord& record, const GangSight& sight,
                                  Instant now) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> wanted;
  const bool is_round = now >= next_round_;
  if (is_round) next_round_ = now + period_of(sight.spec);
  const bool is_idle = patience_ends(record, sight) <= now;
  for (std::uint32_t rank = 0; rank < record.ranks.size(); ++rank) {
    if (is_round) wanted.emplace_back(0, rank);
    if (!is_idle || !sight.ranks[rank].speaks_of(record.ranks[rank])) continue;
    const msg::RankCheckin& checkin = sight.ranks[rank].checkin;
    for (const std::uint32_t debtor : checkin.waits_for) {
      if (may_be_called(record, sight, debtor)) wanted.emplace_back(checkin.kept_bytes, debtor);
    }
  }
  std::stable_sort(wanted.begin(), wanted.end(),
                   [](const auto& one, const auto& other) { return one.first > other.first; });
  for (const auto& [bytes, rank] : wanted) {
    if (std::find(queue_.begin(), queue_.end(), rank) == queue_.end()) queue_.push_back(rank);
  }
}

Instant CheckpointScheduler::patience_ends(const msg::GangRecord& record,
                                           const GangSight& sight) const {
  if (sight.seal.call != 0) {
    const bool is_over = record.coordinated_at == sight.seal.checkpoints ||
                         seal_outcome(record, sight) == SealOutcome::useless;
    return is_over ? since_ : since_ + replay_settings.seal_patience;
  }
  if (!called_ || !is_running(record, sight, *called_)) return since_;
  const msg::RankCheckin& checkin = sight.ranks[*called_].checkin;
  if (checkin.answered_call >= calls_[*called_]) return since_;
  return since_ + (checkin.saving == msg::RankSaving::under_way
                       ? replay_settings.save_patience
                       : replay_settings.safe_point_patience);
}

bool CheckpointScheduler::call_next(const msg::GangRecord& record, const GangSight& sight,
                                    Instant now) {
  while (!queue_.empty() && !called_) {
    if (may_be_called(record, sight, queue_.front())) called_ = queue_.front();
    queue_.pop_front();
  }
  if (called_) calls_[*called_] = next_call(sight.term, now);
  return called_.has_value();
}

/// A rank that has yet to recall has not fenced its predecessor, which may still be choosing.
bool CheckpointScheduler::may_seal(const msg::GangRecord& record, const GangSight& sight) const {
  if (record.checkpoints == sealed_at_) return false;
  for (std::uint32_t rank = 0; rank < record.ranks.size(); ++rank) {
    const RankSight& seen = sight.ranks[rank];
    if (!seen.speaks_of(record.ranks[rank]) || !seen.checkin.recalled) return false;
  }
  return true;
}

std::uint64_t CheckpointScheduler::next_call(Term term, Instant now) {
  constexpr unsigned serial_bits = 40;
  serial_ = std::max(serial_ + 1, to_ms(now.time_since_epoch()));
  return raw(term) << serial_bits | serial_;
}

void CheckpointScheduler::add_to(msg::GangOrders& orders, const GangSight& sight,
                                 std::uint32_t rank) const {
  orders.checkpoint_call = rank < calls_.size() ? calls_[rank] : 0;
  orders.seal_call = sight.seal.call;
}

}  // namespace mesh
