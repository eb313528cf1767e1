// What a pass gives a gang: a seat for each rank that waits, or none.
#include <algorithm>

#include "jobs/closeness.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/pass.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

/// Empties the backlog. Each rank comes with its attempt.
std::map<std::uint64_t, std::uint32_t> take_ranks(Backlog& backlog) {
  std::map<std::uint64_t, std::uint32_t> ranks;
  while (!backlog.empty()) {
    const Lot lot = backlog.take(1);
    ranks[lot.items.front().first()] = lot.attempt;
  }
  return ranks;
}

}  // namespace

/// Their other ranks hold slots and can do little, so they go before all other jobs.
void LendingPass::mend_gangs() {
  if (std::exchange(round_.mended, true)) return;
  std::vector<OpenJob*> jobs;
  jobs.reserve(board_.mending.size());
  for (const JobId id : board_.mending) jobs.push_back(&board_.jobs.at(id));
  std::sort(jobs.begin(), jobs.end(), [&](const OpenJob* one, const OpenJob* other) {
    return board_.precedes(*one, *other);
  });
  for (OpenJob* job : jobs) serve_gang(*job);
}

void LendingPass::serve_gang(OpenJob& job) {
  OpenGang& gang = board_.gangs.at(job.id);
  if (!board_.may_lend(job) || gang.disbanding) return;
  if (board_.refresh_admitted(job)) work_ += board_.holders.size();
  if (!round_.whole_fleet) {
    keep_for_now(job, gang);
    return;
  }
  check_doubts(job);
  work_ += order_settings.work_per_visit * board_.holders.size();
  const Venues venues = open_venues(board_, job, context_.now());
  const Muster muster = board_.muster(job);
  // Ranks that were lost together are replaced together.
  if (!job.backlog.empty() && muster.returning == 0 && seat_ranks(job, venues)) {
    gang.kept.clear();
    gang.planned.reset();
    return;
  }
  const std::uint64_t lacking = job.backlog.count() + muster.leaving + muster.returning;
  if (lacking > 0 || board_.loans.contains(gang.to_move)) make_room(job, venues, lacking);
}

/// A member that lacked something gets ranks again once a check has found it there.
void LendingPass::check_doubts(OpenJob& job) {
  for (const auto& [lane, bar] : job.bars) {
    if (bar.refusal == msg::Refusal::missing) is_in_doubt(job, lane);
  }
}

bool LendingPass::seat_ranks(OpenJob& job, Venues venues) {
  for (Venue& venue : venues) respect_claim(board_, job, context_.now(), venue);
  const std::uint64_t wanted = job.backlog.count();
  std::vector<Berth> berths;
  if (!board_.gangs.at(job.id).seated) {
    berths = choose_berths(board_, job, venues, wanted, work_);
  } else if (SeatPlan plan(board_, job); plan.seat(venues, wanted) == wanted) {
    berths = plan.berths();
  }
  if (berths.empty()) return false;
  const auto ranks = take_ranks(job.backlog);
  auto rank = ranks.begin();
  for (const Berth& berth : berths) {
    const std::uint64_t slots = job.stake(berth.lane).working.size() + berth.ranks;
    const JobId keeper = claim_on(berth.lane.member).host;
    unfile(berth.lane.member);
    if (keeper != JobId::none && keeper != job.id) {
      Claim& claim = board_.claims.at(berth.lane.member);
      const bool is_brief = ends_in_gap(board_, job, claim, context_.now());
      if (!is_brief) claim.spare.remove(job.demand.slot, berth.ranks);
    }
    for (std::uint64_t count = 0; count < berth.ranks; ++count, ++rank) {
      board_.lend(job, berth.lane, {{RangeSet{only(rank->first)}, rank->second}, slots, keeper},
                  context_);
    }
    file(berth.lane.member);
  }
  work_ += order_settings.work_per_grant * wanted;
  return true;
}

/// Only a pass over the whole fleet can seat a gang. One over a few members holds on to them for
/// it, and calls for such a pass when they might make a difference.
void LendingPass::keep_for_now(OpenJob& job, OpenGang& gang) {
  const Instant now = context_.now();
  const bool is_stale = !gang.planned || now - *gang.planned > 2 * job_settings.tick;
  if (!is_stale && gang.kept.empty()) return;
  for (const MemberId member : round_.members) {
    work_ += order_settings.work_per_visit;
    auto venue = open_venue(board_, job, member, now);
    if (!venue || claim_on(member).host != JobId::none) continue;
    respect_claim(board_, job, now, *venue);
    const bool has_room = SeatPlan(board_, job).seat(*venue, 1) > 0;
    const bool is_news = has_room || (is_stale && board_.ledger.free_part(member) > 0);
    board_.whole_pass_due = board_.whole_pass_due || is_news;
    for (const Lane& lane : venue->lanes) {
      if (std::find(gang.kept.begin(), gang.kept.end(), lane) != gang.kept.end()) {
        claim(job, lane, gang.keeps_cpus, {.gap_until = gang.gap_until});
      } else if (is_news) {
        claim(job, lane, is_stale || gang.keeps_cpus, {.gap_until = gang.gap_until});
      }
    }
  }
}

}  // namespace mesh
