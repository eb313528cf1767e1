// Keeps each job in its line, and at its place among those that wait.
#include <algorithm>
#include <cmath>

#include "jobs/board.hpp"
#include "jobs/order_settings.hpp"

namespace mesh {
namespace {

bool draws_may_vary(const msg::Policy& policy, const Demand& demand) {
  const auto concerns_lane = [&](const msg::Limit& limit) {
    return limit.each_host || !limit.hosts.empty() || demand.has_kernels ||
           (limit.resource == "gpus" && demand.cards.mem_bytes > 0);
  };
  const auto is_on_hosts = [&](const msg::Amount& amount) {
    return std::none_of(policy.supplies.begin(), policy.supplies.end(), [&](const auto& supply) {
      return supply.hosts.empty() && supply.name == amount.name;
    });
  };
  return std::any_of(policy.limits.begin(), policy.limits.end(), concerns_lane) ||
         std::any_of(demand.resources.begin(), demand.resources.end(), is_on_hosts);
}

Demand demand_in(const msg::JobSpec& spec) {
  Demand demand = demand_of(spec);
  demand.resources = spec.resources;
  return demand;
}

std::uint32_t turn_for(double recent_slots) {
  const double times = recent_slots / order_settings.fresh_slots;
  return times < 1 ? 0 : 1 + static_cast<std::uint32_t>(std::log2(times));
}

}  // namespace

bool Board::enrol(OpenJob& job, const msg::JobSpec& spec) {
  set_listing(job, Listing::none);
  const LineId id = lineup.join(request_in(spec), job.inherited);
  const bool moves = id != job.line;
  const bool is_new_line = moves && lineup.lines.at(id).jobs == 1;
  if (job.line != 0) leave_line(job);
  job.demand = demand_in(spec);
  if (is_new_line) apply_policy(id, job.demand);
  job.line = id;
  job.sharer = line_of(job).sharer;
  job.place = {-std::int64_t{spec.priority}, job.place.turn, job.id};
  shares.add_job(job.sharer);
  if (moves) job.eligible = 0;
  return moves;
}

void Board::apply_policy(LineId id, const Demand& demand) {
  Line& line = lineup.lines.at(id);
  const Needs needs = least_needs(demand);
  line.sharer = shares.sharer_of(policy, line.tenant);
  line.draws = fleet_draws(policy, line.tenant, needs);
  line.draws_vary = draws_may_vary(policy, demand);
  line.cost = shares.cost_of(needs);
  const bool advised =
      std::any_of(policy.plugins.begin(), policy.plugins.end(),
                  [&](const auto& plugin) { return covers(plugin.queues, line.tenant.queue); });
  if (std::exchange(line.advised, advised) == advised) return;
  line.advice.clear();
  line.advice_trouble.clear();
  line_news.insert(id);
}

void Board::leave_line(OpenJob& job) {
  const Line& line = line_of(job);
  if (line.advised && line.jobs == 1) line_news.insert(job.line);
  shares.remove_job(job.sharer);
  lineup.leave(job.line);
}

void Board::set_listing(OpenJob& job, Listing listing) {
  if (listing == job.listing) return;
  lineup.unlist(job.line, job.place, job.listing);
  lineup.list(job.line, job.place, listing);
  if (job.demand.has_kernels && job.listing == Listing::none) ++kernel_jobs;
  if (job.demand.has_kernels && listing == Listing::none) --kernel_jobs;
  job.listing = listing;
}

void Board::relist(OpenJob& job) {
  const WaitingPart part{
      .sharer = job.sharer,
      .waits = job.charged == 0 && !job.over && (job.held || !job.backlog.empty()),
      .items = job.backlog.count()};
  waiting_sums.replace(std::exchange(job.summed, part), part);
  const bool wants = !job.over && !job.held && (!job.backlog.empty() || job.spare_loans > 0);
  const bool has_past = !job.stakes.empty() || !job.bars.empty() || job.awaits_stops;
  const Listing listing = has_past ? Listing::alone : Listing::in_line;
  set_listing(job, wants ? listing : Listing::none);
  if (wants && job.charged > 0 && job.ranks == 0) {
    renewing.insert(job.id);
    if (shares.queue_of(job.sharer).fair) turning_.insert(job.id);
  } else {
    renewing.erase(job.id);
  }
  if (wants || mending.contains(job.id)) return;
  job.kept = {};
  claimants.erase(job.id);
  job.wanting_since.reset();
}

void Board::forget(OpenJob& job) {
  if (job.ranks != 0) {
    gangs.erase(job.id);
    mending.erase(job.id);
    gang_news.insert(job.id);
  }
  relist(job);
  waiting_sums.replace(job.summed, {});
  leave_line(job);
  turning_.erase(job.id);
  jobs.erase(JobId{job.id});
}

void Board::set_policy(msg::Policy changed) {
  policy = std::move(changed);
  shares.set_policy(policy);
  count_claims.clear();
  const auto is_shared_anew = [&](const auto& one) {
    return shares.sharer_of(policy, one.second.tenant) != one.second.sharer;
  };
  // Heads are kept by sharer.
  const bool reshares = std::any_of(lineup.lines.begin(), lineup.lines.end(), is_shared_anew);
  if (reshares) {
    for (auto& [id, job] : jobs) set_listing(job, Listing::none);
  }
  for (const auto& [id, line] : lineup.lines) apply_policy(id, demand_in(line.request));
  if (reshares) {
    for (auto& [id, job] : jobs) {
      shares.remove_job(std::exchange(job.sharer, line_of(job).sharer));
      shares.add_job(job.sharer);
      relist(job);
    }
  }
  for (const auto& [id, loan] : loans) rebook(job_of(loan), loan.lane());
  reconsider(false);
}

void Board::take_turns(Duration passed) {
  const double kept = decay(passed, share_settings.recent_half_life);
  std::erase_if(turning_, [&](JobId id) {
    OpenJob& job = jobs.at(id);
    const bool fair = shares.queue_of(job.sharer).fair;
    job.recent_slots =
        fair ? std::lerp(static_cast<double>(job.charged), job.recent_slots, kept) : 0;
    const std::uint32_t turn = turn_for(job.recent_slots);
    if (turn != job.place.turn) {
      set_listing(job, Listing::none);
      job.place.turn = turn;
      relist(job);
    }
    const bool rests = !fair || (turn == 0 && !renewing.contains(id));
    if (rests) job.recent_slots = 0;
    return rests;
  });
}

bool Board::precedes(const OpenJob& job, const OpenJob& other) const {
  return precedes(job.sharer, job.place, other);
}

bool Board::precedes(Shares::Id sharer, const Place& place, const OpenJob& other) const {
  const bool mends = mending.contains(place.job);
  return mends != mending.contains(other.id) ? mends : stands_before(sharer, place, other);
}

bool Board::stands_before(Shares::Id sharer, const Place& place, const OpenJob& other) const {
  if (sharer == other.sharer) return place < other.place;
  return std::pair{shares.standing(sharer), place} <
         std::pair{shares.standing(other.sharer), other.place};
}

}  // namespace mesh
