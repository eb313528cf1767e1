// Lets a member's items end in the order in which they are expected to, until there is room.
#include "jobs/outlook.hpp"

#include <algorithm>

#include "base/prefetch.hpp"
#include "jobs/order_settings.hpp"

namespace mesh {
namespace {

Duration time_left(const Line& line, const Stake& stake, Duration age) {
  const std::optional<Duration> usual = stake.item_length();
  // One that has overrun is taken to go on for as long as it has overrun.
  const Duration guess =
      usual ? std::chrono::abs(*usual - age) : std::max(age, order_settings.unknown_length);
  if (line.request.item_timeout_ms == 0) return guess;
  const Duration bound = std::max(from_ms(line.request.item_timeout_ms) - age, Duration{});
  return usual ? std::min(guess, bound) : bound;
}

void add_stake(const Board& board, const OpenJob& job, const Stake& stake,
               std::vector<Occupant>& occupants) {
  const Line& line = board.line_of(job);
  const std::size_t end = occupants.size() + stake.charged;
  for (const LeaseId lease : stake.working) {
    const Loan& loan = board.loans.at(lease);
    const RangeSet stopped = loan.cutting() ? RangeSet{loan.cut.stop} : RangeSet{};
    const msg::LeaseState& state = loan.state;
    for (std::size_t index = 0; index < state.running.size() && occupants.size() < end; ++index) {
      const Duration age = from_ms(index < state.running_ms.size() ? state.running_ms[index] : 0);
      const bool stopping = job.over || stopped.contains(state.running[index]);
      occupants.push_back({&job, &stake, &loan, state.running[index], age,
                           stopping ? Duration{} : time_left(line, stake, age), stopping});
    }
  }
  const Loan& newest = board.loans.at(*stake.working.rbegin());
  occupants.resize(end, {&job, &stake, &newest, {}, {}, time_left(line, stake, {}), job.over});
}

/// A seat holds its rank's slot whether or not the rank has begun.
void add_seats(const Board& board, const OpenJob& job, const Stake& stake,
               std::vector<Occupant>& occupants) {
  const std::size_t end = occupants.size() + stake.charged;
  for (auto lease = stake.working.begin(); occupants.size() < end && lease != stake.working.end();
       ++lease) {
    const Loan& loan = board.loans.at(*lease);
    const Duration age = from_ms(loan.state.running_ms.empty() ? 0 : loan.state.running_ms.front());
    if (!loan.is_seat() || loan.is_leaving()) {
      occupants.push_back({&job, &stake, &loan, {}, age, {}, true});
    } else {
      occupants.push_back({&job, &stake, &loan, loan.unsettled.front().first(), age,
                           time_left(board.line_of(job), stake, age), false});
    }
  }
}

}  // namespace

std::vector<Occupant> occupants_of(const Board& board, MemberId member) {
  // Each link misses the cache. Followed for all loans in turn, those waits overlap.
  const std::vector<LeaseId>& leases = board.holders.at(member).loans;
  std::vector<Occupant> held;
  held.reserve(leases.size());
  for (const LeaseId lease : leases) held.push_back({.loan = &board.loans.at(lease)});
  for (const Occupant& one : held) {
    prefetch(one.loan->holder);
    prefetch(one.loan->state);
    prefetch(one.loan->cut);
  }
  for (Occupant& one : held) one.job = &board.jobs.at(one.loan->state.job);
  for (const Occupant& one : held) {
    prefetch(one.job->line);
    prefetch(one.job->ranks);
    prefetch(one.job->backlog);
    prefetch(one.job->stakes);
    prefetch_first(one.loan->state.running);
    prefetch_first(one.loan->state.running_ms);
  }
  for (const Occupant& one : held) {
    prefetch_first(one.job->stakes);
    prefetch(board.line_of(*one.job).request.item_timeout_ms);
  }
  for (Occupant& one : held) {
    one.stake = &one.job->stake(one.loan->lane());
    prefetch_first(one.stake->working);
  }
  std::erase_if(held, [](const Occupant& one) {
    return one.stake->charged == 0 || *one.stake->working.begin() != one.loan->id();
  });
  std::vector<Occupant> occupants;
  occupants.reserve(held.size());
  for (const Occupant& one : held) {
    (one.job->ranks == 0 ? add_stake : add_seats)(board, *one.job, *one.stake, occupants);
  }
  return occupants;
}

Outlook outlook_for(const Board& board, const OpenJob& job, const Lane& lane, std::uint64_t wanted,
                    Instant now) {
  const Resources slot = board.slot_of(job, lane);
  const Resources capacity = board.ledger.unreserved(lane.member);
  std::vector<Occupant> leaving = occupants_of(board, lane.member);
  Resources staying;
  std::erase_if(leaving, [&](const Occupant& one) {
    const bool stays = one.job == &job ? !board.is_outdated(job, one.loan->lane())
                                       : !one.job->backlog.empty() && !one.job->held &&
                                             board.precedes(*one.job, job);
    if (stays) staying.add(one.stake->slot, 1);
    return stays;
  });
  Outlook outlook{std::min(wanted, slots_that_fit(capacity, staying, slot)), now, now};
  if (outlook.slots == 0) return outlook;

  // What was let into the gap opens no further gap, or the job might wait for ever.
  const auto is_backfill = [&](const Occupant& one) { return one.loan->backfill_for == job.id; };
  std::stable_sort(leaving.begin(), leaving.end(), [](const Occupant& one, const Occupant& other) {
    return one.remaining < other.remaining;
  });
  Resources used = board.ledger.granted(lane.member);
  bool waits_for_backfill = false;
  for (const Occupant& one : leaving) {
    if (slots_that_fit(capacity, used, slot) > 0) break;
    used.remove(one.stake->slot, 1);
    outlook.start = now + one.remaining;
    if (!is_backfill(one)) outlook.gap_until = outlook.start;
    waits_for_backfill = waits_for_backfill || is_backfill(one);
  }
  if (waits_for_backfill) return outlook;
  used.add(slot, outlook.slots);
  outlook.spare = {capacity.cpus - std::min(capacity.cpus, used.cpus),
                   capacity.mem_bytes - std::min(capacity.mem_bytes, used.mem_bytes)};
  return outlook;
}

}  // namespace mesh
