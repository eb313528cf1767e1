// Opens, cuts and closes loans, and keeps the charges in step with them.
#include "jobs/board.hpp"

#include <algorithm>

#include "base/prefetch.hpp"
#include "jobs/lanes.hpp"

namespace mesh {
namespace {

constexpr unsigned lease_serial_bits = 40;

}  // namespace

void Board::lend(OpenJob& job, const Lane& lane, Offer offer, Context& context) {
  const MemberId member = lane.member;
  Lot& lot = offer.lot;
  const auto slots = static_cast<std::uint32_t>(offer.slots);
  const LeaseId id{raw(term) << lease_serial_bits | ++last_serial_};
  msg::Grant grant{.term = term,
                   .session = holders.at(member).session,
                   .lease = id,
                   .job = job.id,
                   .items = lot.items.ranges(),
                   .attempt = lot.attempt,
                   .slots = slots,
                   .spec = job.spec,
                   .revision = job.revision,
                   .variant = lane.variant,
                   .cards = lane.cards};
  const auto& working = job.stake(lane).working;
  const bool has_spec = std::any_of(working.begin(), working.end(), [&](LeaseId one) {
    return loans.at(one).heard && loans.at(one).revision == job.revision;
  });
  const msg::LeaseState offered{.lease = id,
                                .job = job.id,
                                .attempt = lot.attempt,
                                .slots = slots,
                                .left = lot.items.count()};
  open({.holder = member,
        .variant = lane.variant,
        .cards = lane.cards,
        .revision = job.revision,
        .unsettled = std::move(lot.items),
        .state = offered,
        .minimal = spares_owner(*this, job, lane),
        .backfill_for = offer.backfill_for,
        .victim = offer.victim},
       {.grant = {std::move(grant)}, .has_spec = has_spec}, context);
}

std::uint64_t Board::first_episode() const {
  return raw(term) << lease_serial_bits;
}

void Board::adopt(MemberId member, const msg::LeaseState& state, RangeSet items, Context& context) {
  open({.holder = member,
        .variant = state.variant,
        .cards = state.cards,
        .unsettled = std::move(items),
        .state = state,
        .heard = true,
        .cut = {.serial = state.cut}},
       {}, context);
}

void Board::open(Loan loan, msg::LeaseStart start, Context& context) {
  OpenJob& job = job_of(loan);
  Holder& holder = holders.at(loan.holder);
  Stake& stake = job.stakes[loan.lane()];
  const LeaseId id = loan.id();
  if (stake.charged == 0) {
    stake.slot = slot_of(job, loan.lane());
    stake.resources = job.demand.resources;
    stake.tenant = line_of(job).tenant;
    price(job, loan.lane(), stake);
  }
  stake.slots = loan.state.slots;
  if (stake.working.empty()) stake.last_active = context.now();
  stake.working.insert(id);
  stake.recent.start(context.now());
  job.recent.start(context.now());
  job.member_rates[loan.holder].start(context.now());
  job.loans.insert(id);
  if (job.ranks != 0) gang_news.insert(job.id);
  loan.episode = first_episode() | holder.roll;
  loan.opened = context.now();
  loan.items = loan.state.done + loan.state.left;
  holder.loans.insert(std::upper_bound(holder.loans.begin(), holder.loans.end(), id), id);

  start.holder = loan.holder;
  start.member_actor = holder.view.actor;
  start.expected_ms = to_ms(stake.pace.expected(loan.state.left, stake.slots));
  context.spawn(local(Role::lease, raw(id)), start);
  recharge(loans[id] = std::move(loan));
}

void Board::cut(Loan& loan, std::uint64_t count, const RangeSet& stop, Context& context,
                const Notice& notice) const {
  if (loan.loss || loan.state.left == 0) return;
  // A cut replaces the one before it, which the holder may never see.
  RangeSet all_stopped = stop;
  if (loan.cutting()) all_stopped.insert(RangeSet{loan.cut.stop});
  const Notice told =
      loan.cutting() && stop.empty() ? Notice{loan.cut.signal, loan.cut.grace_ms} : notice;
  loan.cut = {.term = term,
              .lease = loan.id(),
              .serial = loan.cut.serial + 1,
              .count = loan.recalled() ? UINT64_MAX : count,
              .stop = all_stopped.ranges(),
              .signal = told.signal,
              .grace_ms = told.grace_ms};
  context.send(local(Role::lease, raw(loan.id())), loan.cut);
}

void Board::recall(Loan& loan, Context& context) const {
  if (!loan.recalled()) cut(loan, UINT64_MAX, {}, context);
}

void Board::price(const OpenJob& job, const Lane& lane, Stake& stake) {
  const Needs needs = needs_of(stake.slot, stake.resources);
  const bool is_old = is_outdated(job, lane);
  stake.draws = is_old ? draws_of(policy, stake.tenant, needs, holders.at(lane.member).record())
                       : draws_for(job, lane);
  stake.sharer = is_old ? shares.sharer_of(policy, stake.tenant) : job.sharer;
  stake.cost = shares.cost_of(needs);
}

void Board::count(const Stake& stake, std::uint64_t from, std::uint64_t to) {
  quotas.recount(stake.draws, from, to);
  shares.hold(stake.sharer, stake.cost * from, stake.cost * to);
  const auto is_awaited = [&](const Draw& draw) {
    const auto claim = count_claims.find(draw.count);
    return claim != count_claims.end() && claim->second.awaited;
  };
  if (to < from && std::any_of(stake.draws.begin(), stake.draws.end(), is_awaited)) {
    whole_pass_due = true;
  }
}

void Board::rebook(OpenJob& job, const Lane& lane) {
  Stake& stake = job.stakes.at(lane);
  if (stake.charged == 0) return;
  count(stake, stake.charged, 0);
  price(job, lane, stake);
  count(stake, 0, stake.charged);
}

void Board::recharge(Loan& loan) {
  OpenJob& job = job_of(loan);
  Stake& stake = job.stakes.at(loan.lane());
  if (loan.state.left == 0) {
    stake.working.erase(loan.id());
    holders.at(loan.holder).spent.insert(loan.id());
  }
  if (loan.state.left == 0 && job.ranks != 0) gang_news.insert(job.id);
  std::uint64_t held = 0;
  for (const LeaseId lease : stake.working) held += loans.at(lease).state.left;
  const std::uint64_t charged = std::min(stake.slots, held);
  ledger.regrant(loan.holder, stake.slot, stake.charged, charged);
  count(stake, stake.charged, charged);
  job.charged = job.charged - stake.charged + charged;
  stake.charged = charged;

  const bool has_spare = loan.state.left > (loan.heard ? loan.state.running.size() : 1);
  // No rank is stolen.
  if (has_spare != loan.has_spare && job.ranks == 0) {
    job.spare_loans = has_spare ? job.spare_loans + 1 : job.spare_loans - 1;
  }
  loan.has_spare = has_spare;
  relist(job);
}

void Board::prefetch_around(const Loan& loan) const {
  prefetch(loan);
  const Holder& holder = holders.at(loan.holder);
  const OpenJob& job = jobs.at(loan.state.job);
  prefetch(job);
  prefetch_first(holder.loans);
  prefetch_first(loan.state.running);
  prefetch(ledger.granted(loan.holder));
  prefetch_first(job.stakes);
  prefetch_first(job.loans);
  prefetch_first(job.member_rates);
  prefetch_first(job.spec);
  prefetch(line_of(job).tenant);
  const Stake& stake = job.stake(loan.lane());
  prefetch_first(stake.working);
  prefetch_first(stake.draws);
}

void Board::remove(LeaseId lease) {
  Loan& loan = loans.at(lease);
  OpenJob& job = job_of(loan);
  loan.state.left = 0;
  recharge(loan);
  if (loan.thief != MemberId::none) holders.at(loan.thief).stealing = LeaseId::none;
  std::erase(holders.at(loan.holder).loans, lease);
  holders.at(loan.holder).spent.erase(lease);
  job.loans.erase(lease);
  loans.erase(lease);
  if (job.over && job.loans.empty()) forget(job);
}

}  // namespace mesh
