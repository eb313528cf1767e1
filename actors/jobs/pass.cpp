// Serves the heads of the lineup in the order of their standing, until nothing more can be given.
#include "jobs/pass.hpp"

#include <algorithm>

#include "base/prefetch.hpp"
#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/settings.hpp"

namespace mesh {

Round begin_round(Board& board, std::set<MemberId> members) {
  Round round{.members = std::move(members), .backfill_tries = order_settings.brief_backfill_depth};
  for (const MemberId member : round.members) {
    board.claims.erase(member);
    if (board.renewing.empty()) continue;
    for (const LeaseId lease : board.holders.at(member).loans) {
      const JobId job = board.loans.at(lease).state.job;
      if (board.renewing.contains(job)) round.renewing.insert(job);
    }
  }
  return round;
}

Round begin_whole_round(Board& board) {
  board.claims.clear();
  board.count_claims.clear();
  board.claimants.clear();
  board.lineup.unpark_all();
  return {.whole_fleet = true,
          .renewing = board.renewing,
          .backfill_tries = order_settings.backfill_depth};
}

LendingPass::LendingPass(Board& board, Round& round, Context& context)
    : board_(board), round_(round), context_(context) {
  if (round_.whole_fleet) {
    for (const auto& [room, member] : board_.ledger.roomy()) file(member);
    work_ += board_.ledger.roomy().size();
  }
  for (const MemberId member : round_.members) file(member);
  std::erase_if(round_.renewing, [&](JobId job) { return !board_.renewing.contains(job); });
}

bool LendingPass::run() {
  if (!board_.mending.empty()) mend_gangs();
  const bool may_preempt = round_.whole_fleet && !board_.policy.queues.empty();
  if (!may_preempt && is_over()) return true;
  for (Shares::Id sharer = 0; sharer < board_.lineup.firsts.size(); ++sharer) {
    const auto place = round_.served.empty() ? board_.lineup.firsts[sharer] : next_of(sharer);
    if (place) turns_.add({sharer, *place});
  }
  work_ += board_.lineup.heads.size() / 8;
  for (bool is_first = true; turns_.first() != nullptr && !is_over(); is_first = false) {
    if (is_tired() && !is_first) return false;
    const SharerTurn turn = turns_.take_first();
    if (visit(board_.jobs.at(turn.place.job))) {
      round_.served[turn.sharer] = turn.place;
      round_.renewing.erase(turn.place.job);
    }
    if (const auto place = next_of(turn.sharer)) turns_.add({turn.sharer, *place});
  }
  return true;
}

std::optional<Place> LendingPass::next_of(Shares::Id sharer) const {
  const auto heads = board_.lineup.heads.find(sharer);
  if (heads == board_.lineup.heads.end()) return std::nullopt;
  const auto last = round_.served.find(sharer);
  const auto next =
      last == round_.served.end() ? heads->second.begin() : heads->second.upper_bound(last->second);
  return next == heads->second.end() ? std::nullopt : std::optional{*next};
}

bool LendingPass::is_over() const {
  const bool may_backfill = !gaps_.empty() && round_.backfill_tries > 0;
  if (!free_.empty() || may_backfill || !round_.renewing.empty()) return false;
  const auto has_cards = [&](MemberId one) { return !board_.ledger.capacity(one).cards.empty(); };
  if (!round_.whole_fleet) {
    // Only builds for GPUs do without a CPU.
    return board_.kernel_jobs == 0 ||
           std::none_of(round_.members.begin(), round_.members.end(), has_cards);
  }
  // A gang that waits may be able to start in the seats of one that is being mended.
  return board_.kernel_jobs == 0 && board_.mending.empty() && !turns_.any_preempts();
}

bool LendingPass::is_tired() const {
  return work_ >= order_settings.work_per_step;
}

bool LendingPass::visit(OpenJob& job) {
  work_ += order_settings.work_per_visit;
  prefetch(job);
  if (!board_.may_lend(job)) return true;
  if (job.ranks != 0) {
    if (!board_.mending.contains(job.id)) serve_gang(job);
    if (free_.empty() && round_.backfill_tries > 0) --round_.backfill_tries;
    return true;
  }
  if (board_.refresh_admitted(job)) work_ += board_.holders.size();
  const Line& line = board_.line_of(job);
  prefetch_first(line.waiting);
  prefetch_first(line.draws);
  prefetch_first(job.spec);
  const bool is_in_line = job.listing == Listing::in_line;
  if (line.admitted.empty() || (is_in_line && board_.room_in(job, line.draws) == 0)) {
    if (!line.admitted.empty()) reserve(job);
    if (is_in_line) board_.lineup.park(job.line);
    return true;
  }
  survey(job);
  std::uint64_t ration = UINT64_MAX;
  if (const SharerTurn* runner_up = turns_.first()) {
    // A large job goes in larger strides, so that an empty fleet is not dealt out slot by slot.
    ration = std::max(board_.shares.slots_to_pass(job.sharer, runner_up->sharer, line.cost),
                      job.charged / 16);
  }
  if (!fill(job, ration)) return false;
  renew(job);
  if (round_.backfill_tries > 0 || job.best_rate > 0) backfill(job);
  if (free_.empty() && round_.backfill_tries > 0) --round_.backfill_tries;
  steal(job);
  if (job.listing != Listing::none) reserve(job);
  return true;
}

void LendingPass::survey(OpenJob& job) {
  const bool has_cards = job.demand.has_kernels || job.demand.cards.any();
  const RangeSet& admitted = board_.line_of(job).admitted;
  if (job.stakes.empty() && (!has_cards || job.backlog.count() == 1)) {
    job.eligible = admitted.count();
    return;
  }
  if (context_.now() - job.surveyed < job_settings.tick && job.eligible > 0) {
    // A small fleet is surveyed at each whole round, since that costs nothing.
    if (!round_.whole_fleet || admitted.count() > order_settings.choices) return;
  }
  job.surveyed = context_.now();
  std::vector<Lane> lanes;
  for (const Range members : admitted) {
    for (std::uint64_t id = members.first(); id < members.end(); ++id) {
      add_eligible(job, MemberId{id}, lanes);
    }
  }
  job.eligible = lanes.size();
  job.best_rate = 0;
  job.total_rate = 0;
  for (const Lane& lane : lanes) {
    const Stake& stake = job.stake(lane);
    job.best_rate = std::max(job.best_rate, stake.pace.slot_rate().value_or(0));
    job.total_rate += stake.rate();
  }
}

void LendingPass::add_eligible(const OpenJob& job, MemberId member, std::vector<Lane>& lanes) {
  ++work_;
  if (!board_.line_of(job).admitted.contains(raw(member))) return;
  const Holder& holder = board_.holders.at(member);
  if (!holder.takes_work()) return;
  const auto known = static_cast<std::ptrdiff_t>(lanes.size());
  add_lanes(board_, job, holder, context_.now(), lanes);
  work_ += lanes.size() - static_cast<std::size_t>(known);
  const auto is_shut = [&](const Lane& one) { return !board_.is_open(job, one, context_.now()); };
  lanes.erase(std::remove_if(lanes.begin() + known, lanes.end(), is_shut), lanes.end());
}

const Claim& LendingPass::claim_on(MemberId member) const {
  static const Claim none;
  const auto found = board_.claims.find(member);
  return found == board_.claims.end() ? none : found->second;
}

void LendingPass::unfile(MemberId member) {
  free_.erase({-board_.ledger.free_part(member), member});
  gaps_.erase(member);
}

void LendingPass::file(MemberId member) {
  const double room = board_.ledger.free_part(member);
  if (room <= 0 || !board_.holders.at(member).takes_work()) return;
  const Claim& claim = claim_on(member);
  if (claim.host == JobId::none) {
    free_.emplace_hint(free_.end(), -room, member);
  } else if (claim.until > context_.now() || claim.spare.cpus > 0) {
    gaps_.insert(member);
  }
}

}  // namespace mesh
