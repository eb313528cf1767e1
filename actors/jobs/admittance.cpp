// Where a job may run, and how many slots it may have there.
#include <algorithm>

#include "jobs/board.hpp"
#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

template <class Test>
RangeSet members_that(const Board& board, const Test& passes) {
  std::vector<Range> runs;
  for (const auto& [member, holder] : board.holders) {
    if (!passes(holder)) continue;
    const bool follows = !runs.empty() && runs.back().end() == raw(member);
    if (!follows) runs.push_back(only(raw(member)));
    runs.back() = {runs.back().first(), raw(member) + 1};
  }
  return RangeSet{runs};
}

template <class Key, class Test>
const RangeSet& kept_members_that(const Board& board, std::map<Key, RangeSet>& kept, Key key,
                                  const Test& passes) {
  if (kept.size() >= order_settings.member_sets_kept) kept.clear();
  const auto [place, is_new] = kept.try_emplace(std::move(key));
  if (is_new) place->second = members_that(board, passes);
  return place->second;
}

}  // namespace

void Board::reconsider(bool only_loads) {
  selected_.clear();
  ++epoch_;
  if (only_loads) return;
  members_epoch_ = epoch_;
  fitting_.clear();
  allowed_.clear();
}

bool Board::selected(const OpenJob& job, MemberId member) const {
  const std::string& expression = job.demand.select;
  if (expression.empty()) return true;
  const auto [place, is_new] = selected_.try_emplace(expression);
  if (is_new) {
    const msg::FleetView fleet = peers();
    Selections selections(&fleet);
    for (const auto& [id, holder] : holders) {
      if (selections.selects(expression, holder.view)) place->second.insert(id);
    }
  }
  return place->second.contains(member);
}

msg::FleetView Board::peers() const {
  msg::FleetView fleet;
  for (const auto& [member, holder] : holders) {
    if (holder.record().removed) continue;
    fleet.members.push_back({.record = {{.id = member, .name = holder.record().name}}});
  }
  return fleet;
}

std::string Board::why_refused(const OpenJob& job, const Holder& holder) const {
  const Line& line = line_of(job);
  std::string why = why_forbidden(policy, line.tenant, holder.record());
  if (why.empty() && line.draws_vary) {
    why = why_never(member_draws(policy, line.tenant, least_needs(job.demand), holder.record()));
  }
  if (!why.empty() || !line.advised) return why;
  const auto advice = line.advice.find(holder.record().id);
  if (advice == line.advice.end()) return "the plugins have not judged it yet";
  for (const msg::MemberAdvice& verdict : advice->second) {
    if (verdict.rejected) return verdict.why;
  }
  return "";
}

bool Board::suits(const OpenJob& job, const Holder& holder) const {
  return first_rejection(job.demand, holder.view) == nullptr && selected(job, holder.record().id) &&
         why_refused(job, holder).empty();
}

bool Board::is_current(const OpenJob& job) const {
  return line_of(job).epoch >= (job.demand.select.empty() ? members_epoch_ : epoch_);
}

bool Board::admits(const OpenJob& job, const Holder& holder) const {
  return is_current(job) ? line_of(job).admitted.contains(raw(holder.record().id))
                         : suits(job, holder);
}

const RangeSet& Board::fitting_members(const Line& line, const Demand& demand) {
  msg::JobSpec request = line.request;
  request.user = request.queue = request.project = "";
  return kept_members_that(
      *this, fitting_, std::string{as_text(encode(request).bytes())},
      [&](const Holder& holder) { return first_rejection(demand, holder.view) == nullptr; });
}

const RangeSet& Board::allowed_members(const Tenant& tenant) {
  return kept_members_that(*this, allowed_, {tenant.user, tenant.queue}, [&](const Holder& holder) {
    return why_forbidden(policy, {.user = tenant.user, .queue = tenant.queue}, holder.record())
        .empty();
  });
}

bool Board::refresh_admitted(const OpenJob& job) {
  if (is_current(job)) return false;
  Line& line = lineup.lines.at(job.line);
  line.epoch = epoch_;
  const bool is_plain = job.demand.select.empty() && !line.draws_vary && !line.advised;
  line.admitted =
      is_plain ? fitting_members(line, job.demand).within(allowed_members(line.tenant))
               : members_that(*this, [&](const Holder& holder) { return suits(job, holder); });
  return true;
}

bool Board::is_open(const OpenJob& job, const Lane& lane, Instant now) const {
  if (job.bar(lane, now).until > now || is_resting(job, lane.member, now)) return false;
  if (lane.cards == 0) return true;
  const std::vector<msg::Load>& load = holders.at(lane.member).view.load;
  return !load.empty() && !load.front().gpus.empty() && !is_withheld(lane);
}

bool Board::eligible(const OpenJob& job, const Lane& lane, Instant now) const {
  const Holder& holder = holders.at(lane.member);
  return holder.takes_work() && suits(job, holder) && is_open(job, lane, now);
}

bool Board::is_withheld(const Lane& lane) const {
  const std::vector<std::uint32_t> devices = devices_in(lane.cards);
  return std::any_of(devices.begin(), devices.end(), [&](std::uint32_t device) {
    return !why_withheld(holders.at(lane.member).view, device).empty();
  });
}

Resources Board::slot_of(const OpenJob& job, const Lane& lane) const {
  if (lane.cards == 0) return job.demand.slot;
  return slot_on(job.demand, job.is_kernel(lane), holders.at(lane.member).record(), lane.cards);
}

Draws Board::draws_for(const OpenJob& job, const Lane& lane) const {
  const Line& line = line_of(job);
  if (!line.draws_vary) return line.draws;
  return draws_of(policy, line.tenant, needs_of(slot_of(job, lane), job.demand.resources),
                  holders.at(lane.member).record());
}

const CountClaim* Board::claim_before(const OpenJob& job, const Count& count) const {
  if (claimants.empty()) return nullptr;
  const auto claim = count_claims.find(count);
  if (claim == count_claims.end()) return nullptr;
  const Place& place = claim->second.place;
  const bool stands = place.job != job.id && precedes(claim->second.sharer, place, job) &&
                      claimants.contains(place.job);
  return stands ? &claim->second : nullptr;
}

std::uint64_t Board::room_in(const OpenJob& job, const Draw& draw) const {
  // Until then, nobody knows how much of it is in use.
  if (!roll_complete) return 0;
  const CountClaim* claim = claim_before(job, draw.count);
  const std::uint64_t taken = quotas.used(draw.count) + (claim == nullptr ? 0 : claim->amount);
  return (draw.most - std::min(draw.most, taken)) / draw.amount;
}

std::uint64_t Board::room_in(const OpenJob& job, const Draws& draws) const {
  std::uint64_t least = UINT64_MAX;
  for (const Draw& draw : draws) least = std::min(least, room_in(job, draw));
  return least;
}

bool Board::is_outdated(const OpenJob& job, const Lane& lane) const {
  const Stake& stake = job.stake(lane);
  return stake.charged > 0 &&
         (stake.resources != job.demand.resources || stake.tenant != line_of(job).tenant ||
          stake.slot != slot_of(job, lane));
}

std::uint64_t Board::slots_for(const OpenJob& job, const Lane& lane) const {
  const std::uint64_t charged = job.stake(lane).charged;
  std::uint64_t more = std::min(ledger.room(lane.member, slot_of(job, lane)), job.below_cap());
  if (more == 0 || is_outdated(job, lane)) return charged;
  if (spares_owner(*this, job, lane)) {
    // Cards that kernels hold do not count as the member's one item.
    more = ledger.granted(lane.member).cpus == 0 ? 1 : 0;
  }
  const Line& line = line_of(job);
  const std::uint64_t counted =
      line.draws_vary ? room_in(job, draws_for(job, lane)) : room_in(job, line.draws);
  return charged + std::min(more, counted);
}

bool Board::owes_count(const OpenJob& job, const Lane& lane) const {
  const Stake& stake = job.stake(lane);
  const auto is_owed = [&](const Draw& draw) {
    const CountClaim* claim = claim_before(job, draw.count);
    return quotas.used(draw.count) + (claim == nullptr ? 0 : claim->amount) > draw.most;
  };
  return stake.charged > 0 && std::any_of(stake.draws.begin(), stake.draws.end(), is_owed);
}

bool Board::gives_way(const OpenJob& job, const Lane& lane) const {
  return spares_owner(*this, job, lane) || ledger.overdrawn(lane.member, slot_of(job, lane)) ||
         job.over_cap() || is_outdated(job, lane) || owes_count(job, lane);
}

Score Board::score_of(const OpenJob& job, const Lane& lane) const {
  const Line& line = line_of(job);
  Score scored = score(ledger, lane.member, job.stake(lane).pace.slot_rate(), job.best_rate);
  if (line.request.spread == msg::Spread::pack) scored.room = 1 - scored.room;
  if (const auto advice = line.advice.find(lane.member); advice != line.advice.end()) {
    for (const msg::MemberAdvice& verdict : advice->second) {
      if (!verdict.plugin.empty()) {
        scored.advice.push_back({.name = verdict.plugin, .value = verdict.score});
      }
    }
  }
  return scored;
}

bool Board::may_lend(const OpenJob& job) const {
  return knows_reservations && !job.over && !job.held && !job.awaits_stops && knows_holders(job);
}

}  // namespace mesh
