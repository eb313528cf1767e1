// Finds the lease with the most time left, and splits it by the two lanes' rates.
#include "jobs/steal.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/card_settings.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

/// The last lease of a holder that has items which have not started.
struct Target {
  const Loan* loan = nullptr;
  std::uint64_t unstarted = 0;
  /// Its own items, and all that the holder must do before them.
  std::uint64_t ahead = 0;
  /// Items a second over the holder's slots; 0 while nothing is known.
  double rate = 0;
  bool eligible = true;

  double seconds_left() const { return rate > 0 ? static_cast<double>(ahead) / rate : 0; }
  bool beats(const Target& other) const {
    if (eligible != other.eligible) return !eligible;
    return seconds_left() > other.seconds_left();
  }
};

/// The member's measured rate, or that of its leases in hand where they go slower.
double holder_rate(const Board& board, const Stake& stake) {
  Duration waited{};
  std::uint64_t running = 0;
  for (const LeaseId lease : stake.working) {
    const Loan& loan = board.loans.at(lease);
    waited += loan.busy() - loan.learned_busy;
    running += loan.state.running.size();
  }
  auto slot_rate = stake.pace.slot_rate();
  if (running > 0 && waited > Duration::zero()) {
    // At best, what runs now finishes this instant.
    const double at_best = static_cast<double>(running) / to_seconds(waited);
    slot_rate = std::min(slot_rate.value_or(at_best), at_best);
  }
  return slot_rate.value_or(0) * static_cast<double>(running > 0 ? running : stake.charged);
}

std::optional<Target> target_in(const Board& board, const Stake& stake, Instant now) {
  std::optional<Target> target;
  std::uint64_t ahead = 0;
  for (const LeaseId lease : stake.working) {
    const Loan& loan = board.loans.at(lease);
    // What another thief has asked for is as good as gone.
    if (loan.cutting()) return std::nullopt;
    ahead += loan.state.left;
    const std::uint64_t unstarted =
        loan.state.left - std::min<std::uint64_t>(loan.state.left, loan.state.running.size());
    if (unstarted > 0 && loan.heard && !loan.recalled() && loan.barren_until <= now) {
      target = {&loan, unstarted, ahead};
    }
  }
  if (target) target->rate = holder_rate(board, stake);
  return target;
}

/// So that both finish together. A holder that is no longer eligible keeps nothing.
std::uint64_t thief_share(const Target& target, double thief_rate) {
  if (!target.eligible) return target.unstarted;
  const double share =
      std::round(static_cast<double>(target.ahead) * thief_rate / (thief_rate + target.rate));
  return share < static_cast<double>(target.unstarted) ? static_cast<std::uint64_t>(share)
                                                       : target.unstarted;
}

struct Load {
  std::uint64_t held = 0;
  std::uint64_t running = 0;
};

Load load_of(const Board& board, const Stake& stake) {
  Load load;
  for (const LeaseId lease : stake.working) {
    load.held += board.loans.at(lease).state.left;
    load.running += board.loans.at(lease).state.running.size();
  }
  return load;
}

/// Whether a holder has had items for a while and runs none, as when its program's setup hangs.
bool is_stuck(const Board& board, const Stake& stake, Instant now) {
  return load_of(board, stake).running == 0 &&
         now - stake.last_active >= job_settings.worth_stealing;
}

}  // namespace

std::optional<Steal> choose_steal(const Board& board, const OpenJob& job, const Lane& thief,
                                  std::uint64_t free_slots, Instant now) {
  const Stake& own = job.stake(thief);
  const Load load = load_of(board, own);
  // A setup that is slow everywhere must not send items round and round.
  const bool may_rescue = own.pace.slot_rate() || own.slots == 0;
  std::optional<Target> best;
  for (const auto& [lane, stake] : job.stakes) {
    // A lane with items that wait is not idle. If only its grant holds it back, it takes from
    // itself, since the new lease brings a wider one.
    if (lane == thief ? load.held <= own.slots : load.held > load.running) continue;
    auto target = target_in(board, stake, now);
    if (!target) continue;
    target->eligible = board.eligible(job, lane, now) &&
                       !(lane != thief && may_rescue && is_stuck(board, stake, now));
    const Duration least = job.is_kernel(thief) && !job.is_kernel(lane)
                               ? card_settings.worth_stealing
                               : job_settings.worth_stealing;
    const bool worth_it = !target->eligible || target->seconds_left() >= to_seconds(least);
    if (worth_it && (!best || target->beats(*best))) best = target;
  }
  if (!best) return std::nullopt;

  // A card's rate says nothing of a core's, which finds its own with an item for each slot.
  const Lane victim = best->loan->lane();
  if (best->eligible && !own.pace.slot_rate() && job.is_kernel(victim) && !job.is_kernel(thief)) {
    return Steal{best->loan->id(), std::min(free_slots, best->unstarted)};
  }
  // Any other thief with no rate of its own is taken to be as fast, slot for slot, as the holder.
  const auto holder_slots = std::max<std::uint64_t>(job.stake(victim).charged, 1);
  const double slot_rate =
      own.pace.slot_rate().value_or(best->rate / static_cast<double>(holder_slots));
  const std::uint64_t count = thief_share(*best, slot_rate * static_cast<double>(free_slots));
  if (count == 0) return std::nullopt;
  return Steal{best->loan->id(), count};
}

}  // namespace mesh
