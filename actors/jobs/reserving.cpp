// What a pass keeps for a job that still waits, so that later jobs cannot starve it.
#include <algorithm>

#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/pass.hpp"
#include "jobs/settings.hpp"
#include "jobs/steal.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t plenty = std::uint64_t{1} << 32U;

bool is_narrow(const Demand& demand) {
  return demand.slot.cpus == 1 && demand.slot.mem_bytes == 0 && demand.cards.count() <= 1;
}

/// From the narrowest: a limit for each user or project, another limit, and a resource.
int breadth_of(const Count& count) {
  if (count.limit.empty()) return 2;
  return count.tenant.user.empty() && count.tenant.project.empty() ? 1 : 0;
}

/// A grant is what puts a sharer behind the next one. If its turn could end before its items had
/// started, the two would take the slots from each other for ever. And short items are not worth
/// it.
bool is_worth_cutting_short(const Board& board, const Stake& stake) {
  std::uint64_t running = 0;
  for (const LeaseId lease : stake.working) running += board.loans.at(lease).state.running.size();
  return running >= stake.charged &&
         stake.item_length().value_or(forever) > job_settings.lease_target;
}

}  // namespace

/// The first of a line speaks for those behind it.
std::uint64_t LendingPass::slots_wanted(const OpenJob& job) const {
  const std::uint64_t own =
      job.backlog.empty() ? order_settings.steals_per_visit : job.backlog.count();
  const std::uint64_t others =
      job.listing == Listing::in_line ? board_.line_of(job).waiting.size() - 1 : 0;
  return std::min({own, job.below_cap(), plenty}) + others;
}

/// How many slots would bring its sharer level with the one that stands last.
std::uint64_t LendingPass::due_slots(const OpenJob& job) {
  const auto last = turns_.last();
  if (!last) return UINT64_MAX;
  return board_.shares.slots_to_pass(job.sharer, *last, 2 * board_.line_of(job).cost);
}

/// Whether some member would take the job if it had room.
bool LendingPass::has_taker(OpenJob& job) {
  const auto is_sure = [&](const Lane& lane) { return !is_in_doubt(job, lane); };
  std::vector<Lane> lanes;
  for (const Range members : board_.line_of(job).admitted) {
    for (std::uint64_t id = members.first(); id < members.end(); ++id) {
      lanes.clear();
      add_eligible(job, MemberId{id}, lanes);
      if (std::any_of(lanes.begin(), lanes.end(), is_sure)) return true;
    }
  }
  return false;
}

void LendingPass::reserve(OpenJob& job) {
  const Line& line = board_.line_of(job);
  std::uint64_t wanted = slots_wanted(job);
  const std::uint64_t counted = board_.room_in(job, line.draws);
  const bool is_in_earnest =
      wanted > 0 && !job.backlog.empty() && board_.roll_complete && has_taker(job);
  if (is_in_earnest && (counted == 0 || job.charged == 0)) claim(job, line.draws);
  if (is_in_earnest && counted == 0) preempt_for_counts(job);
  wanted = std::min(wanted, counted);
  if (wanted > 0 && is_in_earnest) wanted -= std::min(wanted, preempt(job, wanted));
  if (wanted == 0) return;
  if (!job.wanting_since) job.wanting_since = context_.now();
  const Duration step =
      is_narrow(job.demand) ? order_settings.widen_narrow : order_settings.widen_wide;
  const auto widenings = static_cast<std::uint64_t>((context_.now() - *job.wanting_since) / step);
  keep_members(job, std::min(wanted * (1 + std::min(widenings, plenty / 4)), due_slots(job)));
}

/// Those that it has kept before come first, since they may be half empty by now.
void LendingPass::keep_members(OpenJob& job, std::uint64_t wanted) {
  std::vector<Prospect> prospects;
  RangeSet reopened = round_.whole_fleet ? std::exchange(job.kept, {}) : RangeSet{};
  for (const MemberId member : round_.members) {
    if (job.kept.contains(raw(member))) reopened.insert(only(raw(member)));
  }
  job.kept.erase(reopened);
  for (const Range members : reopened) {
    for (std::uint64_t id = members.first(); id < members.end(); ++id) {
      add_prospects(job, MemberId{id}, wanted, prospects);
    }
  }
  const auto old = static_cast<std::ptrdiff_t>(prospects.size());
  std::uint64_t covered = job.kept.count();
  std::uint64_t in_sight = covered;
  for (const Prospect& prospect : prospects) in_sight += prospect.outlook.slots;
  const std::uint64_t choices = (wanted - std::min(wanted, in_sight)) * order_settings.choices;
  const auto look_at = [&](MemberId member) {
    if (prospects.size() - static_cast<std::size_t>(old) >= choices) return true;
    const bool was_kept = reopened.contains(raw(member)) || job.kept.contains(raw(member));
    if (!was_kept) add_prospects(job, member, wanted, prospects);
    return false;
  };
  std::ignore =
      std::any_of(free_.begin(), free_.end(), [&](auto& one) { return look_at(one.second); });
  for (const MemberId member : contested(job)) {
    const bool was_seen = free_.contains({-board_.ledger.free_part(member), member});
    if (!was_seen && look_at(member)) break;
  }
  const auto is_sooner = [](const Prospect& one, const Prospect& other) {
    return one.outlook.start < other.outlook.start;
  };
  std::stable_sort(prospects.begin(), prospects.begin() + old, is_sooner);
  std::stable_sort(prospects.begin() + old, prospects.end(), is_sooner);
  for (const Prospect& prospect : prospects) {
    if (covered >= wanted) break;
    covered += prospect.outlook.slots;
    // A card may be hours in coming, and the CPUs are not left idle for that long.
    const Resources cards{.cards = board_.slot_of(job, prospect.lane).cards};
    keep(job, prospect, board_.ledger.room(prospect.lane.member, cards) > 0);
  }
}

void LendingPass::add_prospects(OpenJob& job, MemberId member, std::uint64_t wanted,
                                std::vector<Prospect>& prospects) {
  ++work_;
  if (claim_on(member).host != JobId::none && !job.demand.has_kernels) return;
  std::vector<Lane> lanes;
  add_eligible(job, member, lanes);
  for (const Lane& lane : lanes) {
    if (claim_on(member).meets(job, lane) || spares_owner(board_, job, lane)) continue;
    if (board_.line_of(job).draws_vary) {
      const Draws draws = board_.draws_for(job, lane);
      const bool is_full = board_.room_in(job, draws) == 0;
      if (is_full && !job.backlog.empty() && !is_in_doubt(job, lane)) claim(job, draws);
      if (is_full) continue;
    }
    if (free_slots(job, lane) > 0) continue;
    work_ += board_.holders.at(member).loans.size();
    const Outlook outlook = outlook_for(board_, job, lane, wanted, context_.now());
    if (outlook.slots == 0) continue;
    if (job.backlog.empty()) {
      if (is_tired() && !prospects.empty()) return;
      if (!find_steal(job, lane, 1)) continue;
    }
    if (!is_in_doubt(job, lane)) prospects.push_back({lane, outlook});
  }
}

/// The members on which a job that is yet to be served would renew its slots.
const std::vector<MemberId>& LendingPass::contested(const OpenJob& job) {
  if (contested_) return *contested_;
  std::set<MemberId> members = round_.members;
  if (round_.whole_fleet) {
    for (const JobId id : round_.renewing) {
      if (id == job.id) continue;
      for (const auto& [lane, stake] : board_.jobs.at(id).stakes) {
        if (stake.charged > 0) members.insert(lane.member);
      }
    }
  }
  work_ += members.size();
  return contested_.emplace(members.begin(), members.end());
}

/// Emptying a member only to be refused again would hold up the others for nothing. So what was
/// missing there is first looked for by a check, which takes no slot.
bool LendingPass::is_in_doubt(OpenJob& job, const Lane& lane) {
  const Bar& bar = job.bar(lane, context_.now());
  const bool missing = bar.refusal == msg::Refusal::missing;
  if (missing && job.stake(lane).working.empty() && bar.until <= context_.now()) {
    job.bars.at(lane.without_cards()).until = context_.now() + job_settings.held_off_missing;
    context_.send(remote(lane.member, Role::executor), msg::CheckJob{.spec = job.spec},
                  raw(job.id));
  }
  return missing || bar.cannot_run();
}

/// Later jobs get nothing new there, and keep only what has started.
void LendingPass::keep(OpenJob& job, const Prospect& prospect, bool with_cpus) {
  const Lane& lane = prospect.lane;
  const bool host = with_cpus && !job.is_kernel(lane);
  claim(job, lane, host, prospect.outlook);
  job.kept.insert(only(raw(lane.member)));
  if (board_.line_of(job).draws_vary && job.stake(lane).charged == 0) {
    claim(job, board_.draws_for(job, lane));
  }
  const Claim wanted{.host = host ? job.id : JobId::none, .cards = lane.cards};
  for (const LeaseId lease : board_.holders.at(lane.member).loans) {
    Loan& loan = board_.loans.at(lease);
    const OpenJob& other = board_.job_of(loan);
    if (!wanted.meets(other, loan.lane()) || loan.backfill_for == job.id) continue;
    // A seat is as good as started: without it, the others of its gang would be idle.
    if (other.ranks != 0 || !board_.precedes(job, other)) continue;
    const bool takes_turns = board_.shares.take_turns(job.sharer, other.sharer);
    if (takes_turns && !is_worth_cutting_short(board_, other.stake(loan.lane()))) continue;
    if (loan.has_spare || !loan.heard) board_.recall(loan, context_);
  }
}

void LendingPass::claim(const OpenJob& job, const Lane& lane, bool host, const Outlook& outlook) {
  unfile(lane.member);
  Claim& claim = board_.claims[lane.member];
  if (host) {
    const bool is_first = claim.host == JobId::none;
    claim.host = job.id;
    claim.until = is_first ? outlook.gap_until : std::min(claim.until, outlook.gap_until);
    claim.spare = is_first ? outlook.spare : Resources{};
  }
  if (lane.cards != 0 && claim.cards == 0) claim.cards_for = job.id;
  claim.cards |= lane.cards;
  file(lane.member);
}

void LendingPass::claim(const OpenJob& job, const Draws& draws) {
  const auto can_be_met = [](const Draw& draw) { return draw.amount <= draw.most; };
  if (!std::all_of(draws.begin(), draws.end(), can_be_met)) return;
  // A job that is at its own limit has no use yet for what others share with it.
  int broadest = INT32_MAX;
  for (const Draw& draw : draws) {
    if (board_.room_in(job, draw) == 0) broadest = std::min(broadest, breadth_of(draw.count));
  }
  for (const Draw& draw : draws) {
    if (breadth_of(draw.count) > broadest) continue;
    const bool is_full = broadest != INT32_MAX && board_.room_in(job, draw) == 0;
    const bool comes_later = board_.claim_before(job, draw.count) != nullptr;
    CountClaim& claim = board_.count_claims[draw.count];
    claim.awaited = claim.awaited || is_full;
    if (comes_later) continue;
    // If its own items are all that is in the way, others have nothing to give up.
    const bool fits_beside_own =
        job.ranks != 0 || job.charged * draw.amount <= draw.most - draw.amount;
    claim.sharer = job.sharer;
    claim.place = job.place;
    claim.amount = fits_beside_own || draw.count.member != MemberId::none ? draw.amount : 0;
    board_.claimants.insert(job.id);
  }
}

}  // namespace mesh
