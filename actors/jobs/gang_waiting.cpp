// Compares what a gang needs with the room that there is, and with all that there could be.
#include "jobs/gang_waiting.hpp"

#include <algorithm>

#include "jobs/seat_plan.hpp"
#include "jobs/verdicts.hpp"

namespace mesh {
namespace {

std::string ranks_text(std::uint64_t count) {
  return fmt::format("{} rank{}", count, count == 1 ? "" : "s");
}

std::string why_counts_lack(const Board& board, const OpenJob& job, std::uint64_t wanted) {
  for (const Draw& draw : board.line_of(job).draws) {
    if (board.room_in(job, draw) >= wanted) continue;
    if (!board.roll_complete) return "; a new leader is finding out what counts against the limits";
    const auto amount = [&](std::uint64_t all) { return format_amount(draw.count.resource, all); };
    const CountClaim* claim = board.claim_before(job, draw.count);
    const std::string kept = claim == nullptr || claim->amount == 0
                                 ? ""
                                 : fmt::format("{} {}{}, while ", amount(claim->amount),
                                               kept_for_job, raw(claim->place.job));
    return fmt::format("; {}, and {}it needs {}", board.quotas.use_of(draw), kept,
                       amount(draw.amount * wanted));
  }
  return "";
}

Venues venues_at(const Board& board, const OpenJob& job,
                 const std::vector<const Holder*>& holders) {
  Venues venues;
  venues.reserve(holders.size());
  for (const Holder* holder : holders) venues.push_back(venue_at(board, job, *holder, {}));
  return venues;
}

}  // namespace

std::string why_gang_waits(const Board& board, const OpenJob& job, Instant now) {
  const OpenGang& gang = board.gangs.at(job.id);
  if (gang.disbanding) return "its ranks are being stopped, to start again together";
  if (const std::uint64_t lost = board.muster(job).returning; lost > 0) {
    return fmt::format("the loss of {} is being recorded", ranks_text(lost));
  }
  const std::uint64_t wanted = job.backlog.count();
  Venues venues = open_venues(board, job, now);
  for (Venue& venue : venues) respect_claim(board, job, now, venue);
  const std::uint64_t room = SeatPlan(board, job).seat(venues, wanted);
  const std::uint32_t each = board.line_of(job).request.ranks_per_member;
  std::string text = wanted < job.ranks ? fmt::format("lacks {} of its {} ranks", wanted, job.ranks)
                                        : fmt::format("needs {} at once", ranks_text(wanted));
  if (each != 0 && each < job.ranks) text += fmt::format(", at most {} on a member", each);
  text += fmt::format(", and there is room for {}", room == 0 ? "none" : std::to_string(room));
  return text + why_counts_lack(board, job, wanted);
}

std::string room_for_ranks(const Board& board, const OpenJob& job, MemberId member, Instant now) {
  std::optional<Venue> venue = open_venue(board, job, member, now);
  if (!venue) return "";
  respect_claim(board, job, now, *venue);
  const std::uint64_t room = SeatPlan(board, job).seat(*venue, job.backlog.count());
  return room == 0 ? "" : "has room for " + ranks_text(room);
}

std::string why_gang_never_fits(const Board& board, const OpenJob& job,
                                const std::vector<const Holder*>& holders) {
  SeatPlan plan(board, job, SeatPlan::Basis::empty_fleet);
  const std::uint64_t room = plan.seat(venues_at(board, job, holders), job.ranks);
  if (room == job.ranks) return "";
  const std::string needs = fmt::format("it needs {} at once", ranks_text(job.ranks));
  for (const Draw& draw : board.line_of(job).draws) {
    if (draw.most / draw.amount >= job.ranks) continue;
    return fmt::format("{}, and the {} is enough for {}", needs, title_of(draw.count),
                       ranks_text(draw.most / draw.amount));
  }
  const std::uint32_t each = board.line_of(job).request.ranks_per_member;
  return fmt::format("{}{}, and the {} that could run it would hold {}{}", needs,
                     each == 0 ? "" : fmt::format(", at most {} on a member", each),
                     holders.size() == 1 ? "one member" : fmt::format("{} members", holders.size()),
                     room,
                     board.line_of(job).draws_vary ? " within the limits and resources there" : "");
}

std::optional<std::string> unusable_for_gang(const Board& board, const OpenJob& job, Instant now) {
  const auto refused = std::find_if(job.bars.begin(), job.bars.end(), [](const auto& one) {
    return one.second.refusal == msg::Refusal::unusable;
  });
  if (refused == job.bars.end() || !job.loans.empty()) return std::nullopt;
  std::vector<const Holder*> others;
  for (const auto& [member, holder] : board.holders) {
    // One that is away is waited for.
    if (!holder.record().host.empty() && !holder.record().removed &&
        could_suit(job.demand, holder.view)) {
      others.push_back(&holder);
    }
  }
  Venues venues = venues_at(board, job, others);
  for (Venue& venue : venues) {
    std::erase_if(venue.lanes, [&](const Lane& lane) { return job.bar(lane, now).cannot_run(); });
  }
  const bool fits =
      SeatPlan(board, job, SeatPlan::Basis::empty_fleet).seat(venues, job.ranks) == job.ranks;
  return fits ? std::nullopt : std::optional{refused->second.why};
}

}  // namespace mesh
