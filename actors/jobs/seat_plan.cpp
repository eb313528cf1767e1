// Finds the members that take a gang's ranks, and does the arithmetic of seating them.
#include "jobs/seat_plan.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "jobs/lanes.hpp"

namespace mesh {
namespace {

std::uint64_t minus(std::uint64_t amount, std::uint64_t taken) {
  return amount - std::min(amount, taken);
}

/// Shares of cards go on the fullest ones, so that whole cards stay free.
void sort_shares(const Board& board, std::vector<Lane>& lanes) {
  const auto booked = [&](const Lane& lane) {
    const auto device = static_cast<std::uint32_t>(std::countr_zero(lane.cards));
    return board.ledger.booked(lane.member, device);
  };
  std::stable_sort(lanes.begin(), lanes.end(),
                   [&](const Lane& one, const Lane& other) { return booked(one) > booked(other); });
}

std::uint64_t ranks_on(const OpenJob& job, MemberId member) {
  std::uint64_t ranks = 0;
  const auto end = job.stakes.lower_bound({next(member)});
  for (auto stake = job.stakes.lower_bound({member}); stake != end; ++stake) {
    ranks += stake->second.working.size();
  }
  return ranks;
}

}  // namespace

Venue venue_at(const Board& board, const OpenJob& job, const Holder& holder, Instant now) {
  const std::uint32_t each = board.line_of(job).request.ranks_per_member;
  Venue venue{.member = holder.record().id, .most = each == 0 ? job.ranks : each};
  add_lanes(board, job, holder, now, venue.lanes);
  if (job.demand.cards.is_share()) sort_shares(board, venue.lanes);
  return venue;
}

std::optional<Venue> open_venue(const Board& board, const OpenJob& job, MemberId member,
                                Instant now) {
  const Holder& holder = board.holders.at(member);
  if (!holder.takes_work() || !board.admits(job, holder)) return std::nullopt;
  Venue venue = venue_at(board, job, holder, now);
  // To be refused again would take the seats of all the other ranks for nothing.
  std::erase_if(venue.lanes, [&](const Lane& lane) {
    return !board.is_open(job, lane, now) || board.is_outdated(job, lane) ||
           job.bar(lane, now).refusal == msg::Refusal::missing;
  });
  venue.most = minus(venue.most, ranks_on(job, member));
  if (holder.busy()) {
    venue.most =
        std::min<std::uint64_t>(venue.most, board.ledger.granted(member).cpus == 0 ? 1 : 0);
  }
  if (venue.lanes.empty() || venue.most == 0) return std::nullopt;
  return venue;
}

Venues open_venues(const Board& board, const OpenJob& job, Instant now) {
  std::vector<std::tuple<bool, std::uint64_t, double, double, MemberId>> order;
  for (const auto& [member, holder] : board.holders) {
    const double cpu_use = holder.view.load.empty() ? 0 : holder.view.load.front().cpu_use;
    order.emplace_back(holder.busy(), board.losses_of(member), -board.ledger.free_part(member),
                       cpu_use, member);
  }
  std::sort(order.begin(), order.end());
  Venues venues;
  for (const auto& one : order) {
    auto venue = open_venue(board, job, std::get<MemberId>(one), now);
    if (venue) venues.push_back(std::move(*venue));
  }
  return venues;
}

bool ends_in_gap(const Board& board, const OpenJob& job, const Claim& claim, Instant now) {
  const std::uint64_t limit_ms = board.line_of(job).request.item_timeout_ms;
  return limit_ms != 0 && from_ms(limit_ms) <= claim.until - now;
}

void respect_claim(const Board& board, const OpenJob& job, Instant now, Venue& venue) {
  const auto found = board.claims.find(venue.member);
  if (found == board.claims.end()) return;
  const Claim& claim = found->second;
  if (claim.cards_for != job.id) {
    std::erase_if(venue.lanes, [&](const Lane& lane) { return (claim.cards & lane.cards) != 0; });
  }
  if (claim.host == JobId::none || claim.host == job.id) return;
  if (ends_in_gap(board, job, claim, now)) return;
  venue.most = std::min(venue.most, slots_that_fit(claim.spare, {}, job.demand.slot));
}

void SeatPlan::vacate(const Occupant& one) {
  vacated_[one.loan->holder].add(one.stake->slot, 1);
  released_.recount(one.stake->draws, 0, 1);
}

void SeatPlan::restore(const Occupant& one) {
  vacated_.at(one.loan->holder).remove(one.stake->slot, 1);
  released_.recount(one.stake->draws, 1, 0);
}

Resources SeatPlan::capacity(MemberId member) const {
  return basis_ == Basis::empty_fleet ? board_.ledger.capacity(member)
                                      : board_.ledger.unreserved(member);
}

Resources SeatPlan::used(MemberId member) const {
  if (basis_ == Basis::empty_fleet) return {};
  Resources held = board_.ledger.granted(member);
  if (const auto gone = vacated_.find(member); gone != vacated_.end()) held.remove(gone->second, 1);
  return held;
}

std::uint64_t SeatPlan::left_of(const Draw& draw) const {
  if (basis_ == Basis::empty_fleet) return draw.most;
  // Until then, nobody knows how much of it is in use.
  if (!board_.roll_complete) return 0;
  const CountClaim* claim = board_.claim_before(job_, draw.count);
  const std::uint64_t held = minus(board_.quotas.used(draw.count), released_.used(draw.count));
  return minus(draw.most, held + (claim == nullptr ? 0 : claim->amount));
}

std::uint64_t SeatPlan::room_in(const Lane& lane, const Resources& slot, const Draws& draws) const {
  Resources taken = used(lane.member);
  if (const auto own = booked_.find(lane.member); own != booked_.end()) {
    taken.add(own->second.resources, 1);
  }
  std::uint64_t room = slots_that_fit(capacity(lane.member), taken, slot);
  for (const Draw& draw : draws) {
    const auto own = drawn_.find(draw.count);
    const std::uint64_t left = minus(left_of(draw), own == drawn_.end() ? 0 : own->second.amount);
    room = std::min(room, left / draw.amount);
  }
  return room;
}

std::uint64_t SeatPlan::seat(const Venue& venue, std::uint64_t most) {
  const auto known = booked_.find(venue.member);
  most = std::min(most, minus(venue.most, known == booked_.end() ? 0 : known->second.ranks));
  std::uint64_t seated = 0;
  for (auto lane = venue.lanes.begin(); lane != venue.lanes.end() && seated < most; ++lane) {
    const Resources slot = board_.slot_of(job_, *lane);
    const Draws draws = board_.draws_for(job_, *lane);
    const std::uint64_t ranks = std::min(most - seated, room_in(*lane, slot, draws));
    if (ranks == 0) continue;
    Booking& booking = booked_[venue.member];
    if (booking.ranks == 0) members_.push_back(venue.member);
    booking.resources.add(slot, ranks);
    booking.ranks += ranks;
    booking.by_lane[*lane] += ranks;
    for (const Draw& draw : draws) {
      Draw& total = drawn_.try_emplace(draw.count, Draw{draw.count, 0, draw.most}).first->second;
      total.amount += draw.amount * ranks;
    }
    seated += ranks;
  }
  return seated;
}

std::uint64_t SeatPlan::seat(const Venues& venues, std::uint64_t most) {
  std::uint64_t seated = 0;
  for (auto venue = venues.begin(); venue != venues.end() && seated < most; ++venue) {
    seated += seat(*venue, most - seated);
  }
  return seated;
}

void SeatPlan::clear() {
  booked_.clear();
  members_.clear();
  drawn_.clear();
}

bool SeatPlan::still_fits(const Occupant& restored) const {
  const MemberId member = restored.loan->holder;
  const auto own = booked_.find(member);
  if (own != booked_.end() &&
      slots_that_fit(capacity(member), used(member), own->second.resources) == 0) {
    return false;
  }
  const Draws& draws = restored.stake->draws;
  return std::all_of(draws.begin(), draws.end(), [&](const Draw& draw) {
    const auto total = drawn_.find(draw.count);
    return total == drawn_.end() || total->second.amount <= left_of(total->second);
  });
}

std::optional<std::vector<Occupant>> SeatPlan::clear_way(const Venues& venues, std::uint64_t wanted,
                                                         const std::vector<Occupant>& order) {
  std::size_t gone = 0;
  const auto fits_without = [&](std::size_t count) {
    while (gone < count) vacate(order[gone++]);
    while (gone > count) restore(order[--gone]);
    clear();
    return seat(venues, wanted) == wanted;
  };
  std::size_t enough = order.size();
  if (!fits_without(enough)) return std::nullopt;
  for (std::size_t least = 0; least < enough;) {
    const std::size_t middle = (least + enough) / 2;
    if (fits_without(middle)) {
      enough = middle;
    } else {
      least = middle + 1;
    }
  }
  fits_without(enough);
  std::vector<Occupant> in_the_way;
  while (gone > 0) {
    const Occupant& one = order[--gone];
    restore(one);
    if (still_fits(one)) continue;
    vacate(one);
    in_the_way.push_back(one);
  }
  return in_the_way;
}

std::vector<Berth> SeatPlan::berths() const {
  std::vector<Berth> all;
  for (const MemberId member : members_) {
    for (const auto& [lane, ranks] : booked_.at(member).by_lane) all.push_back({lane, ranks});
  }
  return all;
}

Draws SeatPlan::drawn() const {
  Draws all;
  for (const auto& [count, draw] : drawn_) all.push_back(draw);
  return all;
}

Resources SeatPlan::spare_on(MemberId member) const {
  const Resources all = capacity(member);
  Resources taken = used(member);
  taken.add(booked_.at(member).resources, 1);
  return {minus(all.cpus, taken.cpus), minus(all.mem_bytes, taken.mem_bytes)};
}

}  // namespace mesh
