// What a pass gives a job: free slots, each lane's next lease, gaps, and the tails of slow leases.
#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/pass.hpp"
#include "jobs/settings.hpp"
#include "jobs/steal.hpp"

namespace mesh {
namespace {

/// How many lanes like this one would make up the fleet. Where cards and cores share a job, an
/// equal part of its end would starve the cards and leave the cores to finish last.
std::uint64_t peers_of(const OpenJob& job, const Stake& stake) {
  if (!job.demand.has_kernels || stake.rate() <= 0) return job.eligible;
  const double peers = std::clamp(std::round(job.total_rate / stake.rate()), 1.0, 0x1p32);
  return static_cast<std::uint64_t>(peers);
}

/// The longest that an item may be expected to take on the lane.
std::optional<Duration> longest_item(const Line& line, const OpenJob& job, const Lane& lane) {
  std::optional<Duration> length = job.stake(lane).item_length();
  if (!length && job.best_rate > 0) length = from_seconds(1 / job.best_rate);
  if (length) length = 2 * std::min(*length, forever / 2);
  if (line.request.item_timeout_ms == 0) return length;
  return std::min(length.value_or(forever), from_ms(line.request.item_timeout_ms));
}

}  // namespace

std::uint64_t LendingPass::free_slots(const OpenJob& job, const Lane& lane) const {
  return board_.slots_for(job, lane) - job.stake(lane).charged;
}

/// Lanes with free slots. Unless scores may say otherwise, the first `most` in the order of the
/// members' room are the best.
std::vector<Lane> LendingPass::hungry_lanes(const OpenJob& job, std::uint64_t most) {
  std::vector<Lane> lanes;
  const Line& line = board_.line_of(job);
  if (job.below_cap() == 0 || board_.room_in(job, line.draws) == 0) return lanes;
  if (line.advised || job.demand.cards.is_share() || job.demand.has_kernels) most = UINT64_MAX;
  std::uint64_t found = 0;
  const auto look_at = [&](MemberId member) {
    const auto known = static_cast<std::ptrdiff_t>(lanes.size());
    add_eligible(job, member, lanes);
    const auto is_full = [&](const Lane& lane) {
      return claim_on(member).meets(job, lane) || free_slots(job, lane) == 0;
    };
    lanes.erase(std::remove_if(lanes.begin() + known, lanes.end(), is_full), lanes.end());
    if (std::ssize(lanes) > known && !board_.holders.at(member).busy()) ++found;
    return found >= most;
  };
  const auto look_at_entry = [&](const auto& entry) { return look_at(entry.second); };
  if (job.demand.has_kernels && round_.whole_fleet) {
    for (const auto& [member, holder] : board_.holders) look_at(member);
  } else if (job.demand.has_kernels) {
    for (const MemberId member : round_.members) look_at(member);
  } else if (line.request.spread == msg::Spread::pack) {
    std::ignore = std::any_of(free_.rbegin(), free_.rend(), look_at_entry);
  } else {
    std::ignore = std::any_of(free_.begin(), free_.end(), look_at_entry);
  }
  return lanes.size() > 1 ? best_first(job, lanes) : lanes;
}

/// A card's own variant comes first. Shares of cards go on the fullest ones.
std::vector<Lane> LendingPass::best_first(const OpenJob& job,
                                          const std::vector<Lane>& lanes) const {
  std::vector<std::tuple<bool, double, double, Lane>> scored;
  scored.reserve(lanes.size());
  for (const Lane& lane : lanes) {
    const auto device = static_cast<std::uint32_t>(std::countr_zero(lane.cards));
    const std::uint64_t booked =
        job.demand.cards.is_share() ? board_.ledger.booked(lane.member, device) : 0;
    scored.emplace_back(!job.is_kernel(lane), -static_cast<double>(booked),
                        -board_.score_of(job, lane).total(), lane);
  }
  std::sort(scored.begin(), scored.end());
  std::vector<Lane> sorted;
  sorted.reserve(lanes.size());
  for (const auto& one : scored) sorted.push_back(std::get<Lane>(one));
  return sorted;
}

/// One lease each in turn, so that a few long items spread over the fleet. But packed work fills a
/// member before the next is begun, and shares a card, so that whole ones stay free.
bool LendingPass::fill(OpenJob& job, std::uint64_t ration) {
  if (job.backlog.empty()) return true;
  const bool is_rationed = ration < job.backlog.count();
  const bool knows_speeds = job.best_rate > 0 && !is_rationed;
  std::vector<Lane> hungry =
      hungry_lanes(job, knows_speeds ? UINT64_MAX : std::min(ration, job.backlog.count()));
  // A busy member gets one item at a time, of those that no other has a free slot for.
  const auto is_busy = [&](const Lane& lane) { return spares_owner(board_, job, lane); };
  std::vector<Lane> busy;
  std::copy_if(hungry.begin(), hungry.end(), std::back_inserter(busy), is_busy);
  std::erase_if(hungry, is_busy);

  const std::uint64_t before = job.charged;
  const auto must_pause = [&] {
    return job.charged - before >= ration || (job.charged > before && is_tired());
  };
  const auto feed = [&](const Lane& lane) {
    const std::uint64_t free = job.backlog.empty() || must_pause() ? 0 : free_slots(job, lane);
    if (free == 0) return false;
    const std::uint64_t more = std::min(free, ration - (job.charged - before));
    const Stake& stake = job.stake(lane);
    // A lane that grows a slot at a time must not queue a whole lease each time.
    const bool is_stocked = is_rationed && stake.charged > 0 && !lacks_next_lease(job, lane);
    lend(job, lane, stake.charged + more,
         is_stocked || may_preempt_instead(job, lane) ? more : UINT64_MAX);
    return true;
  };
  const bool packs =
      job.demand.cards.is_share() || board_.line_of(job).request.spread == msg::Spread::pack;
  for (auto lane = hungry.begin(); packs && lane != hungry.end();) {
    if (!feed(*lane)) ++lane;
  }
  while (!hungry.empty()) std::erase_if(hungry, [&](const Lane& lane) { return !feed(lane); });
  for (const Lane& lane : busy) {
    if (job.backlog.empty() || must_pause() || free_slots(job, lane) == 0) continue;
    lend(job, lane, board_.slots_for(job, lane), 1);
  }
  return job.backlog.empty() || !must_pause();
}

void LendingPass::renew(OpenJob& job) {
  if (job.backlog.empty() || job.charged == 0) return;
  std::vector<Lane> own;
  const auto add_from = [&](auto stake, auto end) {
    for (; stake != end; ++stake) {
      if (stake->second.charged > 0) own.push_back(stake->first);
    }
  };
  if (round_.whole_fleet) add_from(job.stakes.begin(), job.stakes.end());
  for (const MemberId member : round_.members) {
    add_from(job.stakes.lower_bound({member}), job.stakes.lower_bound({next(member)}));
  }
  work_ += own.size();
  std::erase_if(own, [&](const Lane& lane) {
    if (!lacks_next_lease(job, lane) || claim_on(lane.member).meets(job, lane)) return true;
    if (may_preempt_instead(job, lane)) return true;
    std::vector<Lane> lanes;
    add_eligible(job, lane.member, lanes);
    return std::find(lanes.begin(), lanes.end(), lane) == lanes.end();
  });
  for (const Lane& lane : best_first(job, own)) {
    if (!job.backlog.empty()) lend(job, lane, job.stake(lane).charged, UINT64_MAX);
  }
}

/// Whether each of the leases of a lane that runs the job has started.
bool LendingPass::lacks_next_lease(const OpenJob& job, const Lane& lane) const {
  const Stake& stake = job.stake(lane);
  std::uint64_t before_last = 0;
  for (auto lease = stake.working.begin(); std::next(lease) != stake.working.end(); ++lease) {
    before_last += board_.loans.at(*lease).state.left;
  }
  return before_last < stake.charged && !board_.gives_way(job, lane) &&
         board_.sideline_on(job, lane.member, context_.now()) == nullptr;
}

/// Lends what will be over before a kept member is due, and what fits beside its keeper.
void LendingPass::backfill(OpenJob& job) {
  if (job.backlog.empty()) return;
  const bool has_length = !job.stakes.empty() || board_.line_of(job).request.item_timeout_ms != 0;
  std::vector<Lane> lanes;
  work_ += gaps_.size() / 4;
  for (const MemberId member : gaps_) {
    if (has_length || claim_on(member).spare.cpus >= job.demand.slot.cpus)
      add_eligible(job, member, lanes);
  }
  for (const Lane& lane : lanes) {
    Claim& claim = board_.claims.at(lane.member);
    if (job.backlog.empty() || job.is_kernel(lane) || (claim.cards & lane.cards) != 0) continue;
    if (board_.gives_way(job, lane)) continue;
    const std::optional<Duration> length = longest_item(board_.line_of(job), job, lane);
    const Duration window = claim.until - context_.now();
    const bool ends_in_time = length && *length <= window;
    std::uint64_t more = free_slots(job, lane);
    if (!ends_in_time) more = std::min(more, slots_that_fit(claim.spare, {}, job.demand.slot));
    if (more == 0) continue;
    const Duration span = ends_in_time ? window : job_settings.lease_target;
    const std::int64_t each = length ? span / std::max<Duration>(*length, 1us) : 1;
    const std::uint64_t before = job.stake(lane).charged;
    const auto in_each = static_cast<std::uint64_t>(std::clamp<std::int64_t>(each, 1, INT32_MAX));
    lend(job, lane, before + more, more * in_each, claim.host);
    if (!ends_in_time) claim.spare.remove(job.demand.slot, job.stake(lane).charged - before);
  }
}

void LendingPass::lend(OpenJob& job, const Lane& lane, std::uint64_t slots,
                       std::uint64_t most_items, JobId backfill_for) {
  work_ += order_settings.work_per_grant;
  const Stake& stake = job.stake(lane);
  const std::uint64_t before = job.charged;
  const std::uint64_t size =
      stake.pace.lease_size(slots, job.backlog.count(), peers_of(job, stake), job.has_image);
  // On trial, it gets no item that it could not start at once.
  if (board_.sideline_on(job, lane.member, context_.now()) != nullptr) most_items = 1;
  unfile(lane.member);
  board_.lend(job, lane, {job.backlog.take(std::min(size, most_items)), slots, backfill_for},
              context_);
  file(lane.member);
  if (job.charged == before) return;
  job.kept.erase(only(raw(lane.member)));
  job.wanting_since.reset();
  board_.claimants.erase(job.id);
}

void LendingPass::steal(OpenJob& job) {
  if (!job.backlog.empty() || job.spare_loans == 0) return;
  std::size_t tries = 0;
  for (const Lane& lane : hungry_lanes(job, 2 * order_settings.steals_per_visit)) {
    if (spares_owner(board_, job, lane)) continue;
    if (board_.sideline_on(job, lane.member, context_.now()) != nullptr) continue;
    const bool is_new = board_.holders.at(lane.member).stealing == LeaseId::none;
    if (!is_new || ++tries <= order_settings.steals_per_visit) steal(job, lane);
  }
}

/// At a job's end every member comes to ask, and each search is a walk over all of them.
std::optional<Steal> LendingPass::find_steal(OpenJob& job, const Lane& thief, std::uint64_t slots) {
  if (context_.now() < job.barren_until) return std::nullopt;
  work_ += job.stakes.size();
  const std::optional<Steal> chosen = choose_steal(board_, job, thief, slots, context_.now());
  const bool is_costly = job.stakes.size() > order_settings.large_fleet;
  // This thief may be too slow, or have items waiting. One with no past and any room speaks for
  // all.
  if (!chosen && is_costly && !job.demand.has_kernels &&
      !choose_steal(board_, job, Lane{}, UINT32_MAX, context_.now())) {
    job.barren_until = context_.now() + order_settings.barren_per_lane * std::ssize(job.stakes);
  }
  return chosen;
}

void LendingPass::steal(OpenJob& job, const Lane& thief) {
  Holder& holder = board_.holders.at(thief.member);
  if (holder.stealing == LeaseId::none) {
    const auto chosen = find_steal(job, thief, free_slots(job, thief));
    if (!chosen) return;
    Loan& victim = board_.loans.at(chosen->victim);
    board_.cut(victim, chosen->count, {}, context_);
    victim.thief = thief.member;
    holder.stealing = chosen->victim;
    holder.stealing_for = thief;
  }
  claim(job, thief, !job.is_kernel(thief), {});
}

}  // namespace mesh
