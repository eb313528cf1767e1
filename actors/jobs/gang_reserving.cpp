// What a pass does for a gang that finds too little room: it preempts, or keeps members and counts,
// but only on a plan that seats all the ranks that it lacks.
#include <algorithm>

#include "jobs/pass.hpp"

namespace mesh {
namespace {

/// What holds a count may be on any member.
std::vector<Occupant> occupants_around(const Board& board, const OpenJob& job,
                                       const Venues& venues) {
  std::vector<Occupant> all;
  const auto add = [&](MemberId member) {
    for (const Occupant& one : occupants_of(board, member)) all.push_back(one);
  };
  const Line& line = board.line_of(job);
  if (line.draws.empty() && !line.draws_vary) {
    for (const Venue& venue : venues) add(venue.member);
  } else {
    for (const auto& [member, holder] : board.holders) add(member);
  }
  return all;
}

/// Two gangs that each hold some of what the other lacks would otherwise wait for each other.
bool is_stalled_behind(const Board& board, const OpenJob& job, const OpenJob& other, Instant now) {
  return other.ranks != 0 &&
         board.gangs.at(other.id).has_lacked(placing_settings.brief_patience, now) &&
         board.stands_before(job.sharer, job.place, other);
}

bool are_cards_free(const Board& board, const OpenJob& job, const std::vector<Berth>& berths) {
  return std::all_of(berths.begin(), berths.end(), [&](const Berth& berth) {
    const Resources cards{.cards = board.slot_of(job, berth.lane).cards};
    return board.ledger.room(berth.lane.member, cards) >= berth.ranks;
  });
}

}  // namespace

/// With no rank lacking, the room is for the seat that is to move.
void LendingPass::make_room(OpenJob& job, Venues venues, std::uint64_t lacking) {
  OpenGang& gang = board_.gangs.at(job.id);
  for (Venue& venue : venues) {
    std::erase_if(venue.lanes,
                  [&](const Lane& lane) { return claim_on(venue.member).meets(job, lane); });
  }
  std::vector<Occupant> occupants = occupants_around(board_, job, venues);
  work_ += 4 * occupants.size();
  SeatPlan plan(board_, job);
  const LeaseId moving = lacking == 0 ? gang.to_move : LeaseId::none;
  std::erase_if(occupants, [&](const Occupant& one) {
    if (one.job != &job) return false;
    if (one.stopping || one.loan->id() == moving) plan.vacate(one);
    return true;
  });
  const std::vector<Lane> before = std::exchange(gang.kept, {});
  gang.planned = context_.now();
  if (!board_.roll_complete) return;
  if (lacking > 0 && preempt_for_gang(job, plan, venues, lacking, occupants)) return;

  std::erase_if(occupants, [&](const Occupant& one) {
    return !one.job->backlog.empty() && !one.job->held && board_.precedes(*one.job, job);
  });
  std::stable_sort(occupants.begin(), occupants.end(),
                   [](auto& one, auto& other) { return one.remaining < other.remaining; });
  const auto awaited = plan.clear_way(venues, std::max<std::uint64_t>(lacking, 1), occupants);
  if (!awaited) return;
  // Members are not left idle for a gang that waits for a count.
  if (job.charged == 0 && board_.room_in(job, board_.line_of(job).draws) < lacking) {
    claim(job, plan.drawn());
    return;
  }
  keep_berths(job, plan, *awaited);
  keep_again(job, venues, before);
  if (lacking == 0 && awaited->empty()) board_.unseat(board_.loans.at(moving), context_);
}

bool LendingPass::preempt_for_gang(OpenJob& job, SeatPlan plan, const Venues& venues,
                                   std::uint64_t wanted, std::vector<Occupant> occupants) {
  const auto is_stalled = [&](const Occupant& one) {
    return is_stalled_behind(board_, job, *one.job, context_.now());
  };
  bool has_prey = false;
  std::erase_if(occupants, [&](const Occupant& one) {
    const bool is_prey = is_stalled(one) || may_preempt(board_, job, *one.stake);
    has_prey = has_prey || is_prey;
    const bool leaves = one.stopping || (is_prey && is_leaving(one));
    if (leaves) plan.vacate(one);
    return leaves || !is_prey;
  });
  if (!has_prey) return false;
  std::stable_sort(occupants.begin(), occupants.end(), [&](auto& one, auto& other) {
    return std::pair{!is_stalled(one), worth_of(board_, one)} <
           std::pair{!is_stalled(other), worth_of(board_, other)};
  });
  auto victims = plan.clear_way(venues, wanted, occupants);
  if (!victims) return false;
  promised_.recount(plan.drawn(), 0, 1);
  // What leaves has only been vacated on paper, so nothing is known to be spare.
  keep_berths(job, plan, {}, false);
  std::set<JobId> stalled;
  std::erase_if(*victims, [&](const Occupant& one) {
    if (is_stalled(one)) stalled.insert(one.job->id);
    return is_stalled(one);
  });
  for (const JobId id : stalled) board_.disband(board_.jobs.at(id), context_);
  evict(*victims);
  return true;
}

void LendingPass::keep_berths(OpenJob& job, const SeatPlan& plan,
                              const std::vector<Occupant>& awaited, bool lends_spare) {
  OpenGang& gang = board_.gangs.at(job.id);
  gang.gap_until = context_.now();
  // What was let into the gap opens no further gap, or the gang might wait for ever.
  std::set<MemberId> backfilled;
  for (const Occupant& one : awaited) {
    if (one.loan->backfill_for == job.id) {
      backfilled.insert(one.loan->holder);
    } else {
      gang.gap_until = std::max(gang.gap_until, context_.now() + one.remaining);
    }
  }
  const std::vector<Berth> berths = plan.berths();
  // A card may be hours in coming, and the CPUs are not left idle for that long.
  gang.keeps_cpus = are_cards_free(board_, job, berths);
  for (const auto& [lane, ranks] : berths) {
    Outlook outlook{ranks, gang.gap_until, gang.gap_until};
    if (lends_spare && !backfilled.contains(lane.member)) {
      outlook.spare = plan.spare_on(lane.member);
    }
    keep(job, {lane, outlook}, gang.keeps_cpus);
    gang.kept.push_back(lane);
  }
  claim(job, plan.drawn());
}

/// The guesses of when items end change. A member that was kept on an earlier guess may be half
/// empty by now, and would be filled again each time that they did.
void LendingPass::keep_again(OpenJob& job, const Venues& venues, const std::vector<Lane>& before) {
  OpenGang& gang = board_.gangs.at(job.id);
  const std::set<Lane> was_kept(before.begin(), before.end());
  for (const Venue& venue : venues) {
    if (claim_on(venue.member).host != JobId::none) continue;
    for (const Lane& lane : venue.lanes) {
      if (!was_kept.contains(lane) || (claim_on(venue.member).cards & lane.cards) != 0) continue;
      if (board_.ledger.room(lane.member, board_.slot_of(job, lane)) > 0) continue;
      claim(job, lane, gang.keeps_cpus, {.gap_until = gang.gap_until});
      gang.kept.push_back(lane);
    }
  }
}

}  // namespace mesh
