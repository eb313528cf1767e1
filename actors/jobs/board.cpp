// Opens, cuts and closes loans, and keeps the ledger in step with them.
#include "jobs/board.hpp"

#include <algorithm>

#include "jobs/lanes.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

constexpr unsigned lease_serial_bits = 40;

template <class Value>
const Value& found_or_empty(const std::map<Lane, Value>& values, const Lane& lane) {
  static const Value none;
  const auto found = values.find(lane);
  return found == values.end() ? none : found->second;
}

}  // namespace

const Stake& OpenJob::stake(const Lane& lane) const {
  return found_or_empty(stakes, lane);
}

const Bar& OpenJob::bar(const Lane& lane, Instant now) const {
  const Bar& own = found_or_empty(bars, lane);
  const Bar& general = found_or_empty(bars, lane.without_cards());
  return general.stands(now) && (general.until > own.until || !own.stands(now)) ? general : own;
}

void Board::select_for(const OpenJob& job) {
  const std::string& expression = job.demand.select;
  if (!expression.empty() && !selected_.contains(expression)) evaluate({expression});
}

void Board::select_again() {
  selected_.clear();
  std::vector<std::string> expressions;
  for (const auto& [id, job] : jobs) {
    const std::string& expression = job.demand.select;
    if (!expression.empty() && selected_.try_emplace(expression).second) {
      expressions.push_back(expression);
    }
  }
  if (!expressions.empty()) evaluate(expressions);
}

void Board::evaluate(const std::vector<std::string>& expressions) {
  const msg::FleetView names = peers();
  for (const std::string& expression : expressions) {
    Selections selections(&names);
    std::set<MemberId>& members = selected_[expression];
    for (const auto& [member, holder] : holders) {
      if (selections.selects(expression, holder.view)) members.insert(member);
    }
  }
}

bool Board::selected(const OpenJob& job, MemberId member) const {
  return job.demand.select.empty() || selected_.at(job.demand.select).contains(member);
}

msg::FleetView Board::peers() const {
  msg::FleetView names;
  for (const auto& [member, holder] : holders) {
    if (holder.record().removed) continue;
    names.members.push_back({.record = {{.id = member, .name = holder.record().name}}});
  }
  return names;
}

bool Board::admits(const OpenJob& job, const Holder& holder) const {
  return holder.session != 0 && first_rejection(job.demand, holder.view) == nullptr &&
         selected(job, holder.record().id) && !holder.evicts_for_owner();
}

bool Board::is_open(const OpenJob& job, const Lane& lane, Instant now) const {
  if (job.bar(lane, now).until > now) return false;
  if (lane.cards == 0) return true;
  const std::vector<msg::Load>& load = holders.at(lane.member).view.load;
  return !load.empty() && !load.front().gpus.empty() && !is_withheld(lane);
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

std::uint64_t Board::slots_for(const OpenJob& job, const Lane& lane) const {
  std::uint64_t more = ledger.room(lane.member, slot_of(job, lane));
  if (spares_owner(*this, job, lane)) {
    // Cards that kernels hold do not count as the member's one item.
    more = std::min<std::uint64_t>(more, ledger.granted(lane.member).cpus == 0 ? 1 : 0);
  }
  if (job.max_running != 0) {
    more = std::min(more, job.max_running - std::min(job.charged, job.max_running));
  }
  return job.stake(lane).charged + more;
}

bool Board::gives_way(const OpenJob& job, const Lane& lane) const {
  return spares_owner(*this, job, lane) || ledger.overdrawn(lane.member, slot_of(job, lane));
}

Score Board::score_of(const OpenJob& job, const Lane& lane) const {
  return score(ledger, lane.member, job.stake(lane).pace.slot_rate(), job.best_rate);
}

bool Board::may_lend(const OpenJob& job) const {
  return knows_reservations && !job.over && !job.awaits_stops && (roll_complete || !job.inherited);
}

void Board::lend(OpenJob& job, const Lane& lane, Lot lot, Context& context) {
  const MemberId member = lane.member;
  const auto slots = static_cast<std::uint32_t>(slots_for(job, lane));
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
        .minimal = spares_owner(*this, job, lane)},
       {.grant = {std::move(grant)}, .has_spec = has_spec}, context);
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
  if (stake.charged == 0) stake.slot = slot_of(job, loan.lane());
  stake.slots = loan.state.slots;
  if (stake.working.empty()) stake.last_active = context.now();
  stake.working.insert(id);
  stake.recent.start(context.now());
  job.recent.start(context.now());
  job.member_rates[loan.holder].start(context.now());
  job.loans.insert(id);
  holder.loans.insert(id);

  start.holder = loan.holder;
  start.member_actor = holder.view.actor;
  start.expected_ms = to_ms(stake.pace.expected(loan.state.left, stake.slots));
  context.spawn(local(Role::lease, raw(id)), start);
  recharge(loans[id] = std::move(loan));
}

void Board::cut(Loan& loan, std::uint64_t count, const RangeSet& stop, Context& context) const {
  if (loan.loss || loan.state.left == 0) return;
  // A cut replaces the one before it, which the holder may never see.
  RangeSet all_stopped = stop;
  if (loan.cutting()) all_stopped.insert(RangeSet{loan.cut.stop});
  loan.cut = {.term = term,
              .lease = loan.id(),
              .serial = loan.cut.serial + 1,
              .count = loan.recalled() ? UINT64_MAX : count,
              .stop = all_stopped.ranges()};
  context.send(local(Role::lease, raw(loan.id())), loan.cut);
}

void Board::recharge(const Loan& loan) {
  OpenJob& job = job_of(loan);
  Stake& stake = job.stakes.at(loan.lane());
  if (loan.state.left == 0) stake.working.erase(loan.id());
  std::uint64_t held = 0;
  for (const LeaseId lease : stake.working) held += loans.at(lease).state.left;
  const std::uint64_t charged = std::min(stake.slots, held);
  ledger.regrant(loan.holder, stake.slot, stake.charged, charged);
  job.charged = job.charged - stake.charged + charged;
  stake.charged = charged;
}

void Board::remove(LeaseId lease) {
  Loan& loan = loans.at(lease);
  OpenJob& job = job_of(loan);
  loan.state.left = 0;
  recharge(loan);
  if (loan.thief != MemberId::none) holders.at(loan.thief).stealing = LeaseId::none;
  holders.at(loan.holder).loans.erase(lease);
  job.loans.erase(lease);
  loans.erase(lease);
  if (job.over && job.loans.empty()) jobs.erase(JobId{job.id});
}

}  // namespace mesh
