// The gang actor's mail: seats from the dispatcher, checkins from ranks, answers from the replica.
#include "gangs/gang.hpp"

#include <algorithm>
#include <set>

#include "gangs/gang_plan.hpp"
#include "gangs/seat.hpp"
#include "gangs/settings.hpp"
#include "schema/consensus.hpp"
#include "schema/job_book.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t step_timer = 1;
constexpr std::uint64_t resend_timer = 2;

}  // namespace

void Gang::receive(const Envelope& mail, Context& context) {
  if (streams_.receive(mail, context)) return;
  const bool known = dispatch<msg::RankCheckin, msg::Tick, msg::GangSeats, msg::FleetView>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (!known && mail.from.role == Role::replica && asked_ && mail.tag == last_tag_) {
    on_answer(mail.payload, context);
  }
  if (record_ && recovery_.advance(*record_, over_, sight_, context)) orders_due_ = true;
  set_timers(context);
}

void Gang::on(const msg::GangSeats& seats, Context& context) {
  if (sight_.job == JobId::none) context.send(local(Role::roster), msg::WatchFleet{});
  sight_.job = JobId{context.self().key};
  sight_.term = seats.term;
  if (auto spec = decode<msg::JobSpec>(seats.spec)) sight_.spec = std::move(*spec);
  sight_.spec.env.clear();
  streams_.on_job(sight_.job, sight_.spec, seats.opening, context);
  // The book may know of the end before the dispatcher does.
  over_ = seats.over || (over_ && seats.opening == sight_.opening);
  sight_.opening = seats.opening;
  sight_.complete = seats.complete;
  sight_.first_address = seats.first_address;
  sight_.ranks.resize(sight_.spec.ranks);
  told_.resize(sight_.spec.ranks);
  for (std::size_t rank = 0; rank < sight_.ranks.size(); ++rank) {
    const msg::GangSeat seat = rank < seats.seats.size() ? seats.seats[rank] : msg::GangSeat{};
    RankSight& seen = sight_.ranks[rank];
    if (seat.lease() != seen.lease) {
      seen = {.lease = seat.lease(), .member = seat.member(), .vacated = seen.vacated};
      told_[rank] = {};
    }
    seen.leaving = seat.leaving();
    if (seen.leaving) seen.vacated = seen.lease;
  }
  refused_ = false;
  plan_due_ = orders_due_ = true;
}

void Gang::on(const msg::FleetView& fleet, Context& /*context*/) {
  sight_.members.clear();
  for (const msg::MemberView& view : fleet.members) {
    const msg::MemberRecord& record = view.record.front();
    sight_.members[record.id] = {.name = record.name,
                                 .alive = view.presence == msg::Presence::alive,
                                 .worker = record.worker,
                                 .open = record.mode == msg::Mode::open,
                                 .lost = view.presence == msg::Presence::lost || record.removed};
  }
  plan_due_ = true;
}

void Gang::on(msg::RankCheckin checkin, Context& context) {
  if (!sight_.is_seat(context.sender(), checkin.rank)) return;
  msg::RankCheckin& last = sight_.ranks[checkin.rank].checkin;
  if (checkin.serial < last.serial) return;
  plan_due_ = plan_due_ || checkin.serial > last.serial;
  last = std::move(checkin);
  context.reply(msg::GangOrders{.term = sight_.term, .heard = last.serial});
}

void Gang::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == step_timer) {
    step_set_ = false;
    step(context);
  } else if (tick.serial == resend_timer) {
    tick_set_ = refused_ = false;
    for (std::uint32_t rank = 0; rank < told_.size(); ++rank) {
      if (!has_its_orders(rank)) tell(rank, context);
    }
  }
}

void Gang::on_answer(const Payload& answer, Context& context) {
  asked_ = false;
  plan_due_ = true;
  auto state = answer.as<msg::GangState>();
  if (!state) {
    refused_ = true;
    return;
  }
  msg::GangRecord record = state->record.empty() ? msg::GangRecord{} : std::move(state->record[0]);
  refused_ = record_ && record_->version == record.version;
  record_ = std::move(record);
  streams_.on_record(*record_, context);
  over_ = over_ || (state->over && record_->opening == sight_.opening);
  orders_due_ = true;
}

void Gang::step(Context& context) {
  if (record_ && std::exchange(orders_due_, false)) give_orders(context);
  if (asked_ || refused_ || !std::exchange(plan_due_, false)) return;
  if (!record_) {
    const Payload query = msg::GangQuery{.job = sight_.job};
    return ask(msg::Read{.kind = query.kind(), .body = query.copy()}, context);
  }
  if (over_) return;
  if (sight_.complete && !std::exchange(losses_told_, true)) tell_inherited_losses(context);
  GangPlan plan = plan_gang(*record_, sight_, context.wall_ms());
  if (plan.record == *record_) return;
  ++plan.record.version;
  const Payload change = msg::ChangeGang{
      .term = sight_.term, .record = {std::move(plan.record)}, .results = std::move(plan.results)};
  ask(msg::Propose{.kind = change.kind(), .body = change.copy()}, context);
}

/// The dispatcher has no lease by which to notice these, such as that of the last leader itself.
void Gang::tell_inherited_losses(Context& context) {
  std::set<MemberId> lost;
  for (std::size_t number = 0; number < record_->ranks.size(); ++number) {
    const msg::RankRecord& rank = record_->ranks[number];
    const RankSight& seen = sight_.ranks[number];
    const bool is_gone = seen.lease != rank.lease && seen.vacated != rank.lease;
    if (rank.incarnation != 0 && is_gone) lost.insert(rank.member);
  }
  for (const MemberId member : lost) {
    context.send(local(Role::dispatcher), msg::ItemsLost{.member = member});
  }
}

void Gang::ask(Payload request, Context& context) {
  asked_ = true;
  context.send(local(Role::replica), std::move(request), ++last_tag_);
}

void Gang::give_orders(Context& context) {
  for (std::uint32_t rank = 0; rank < told_.size(); ++rank) {
    if (sight_.ranks[rank].lease == LeaseId::none) continue;
    msg::GangOrders orders = orders_for(*record_, sight_, rank);
    orders.over = over_;
    recovery_.add_to(orders, sight_, rank);
    orders.serial = told_[rank].serial;
    orders.heard = told_[rank].heard;
    if (orders == told_[rank]) continue;
    orders.serial = serials_.next(context);
    told_[rank] = std::move(orders);
    tell(rank, context);
  }
}

void Gang::tell(std::uint32_t rank, Context& context) {
  const RankSight& seen = sight_.ranks[rank];
  told_[rank].heard = seen.checkin.serial;
  context.send(rank_at(seen.member, seen.lease), told_[rank]);
}

bool Gang::has_its_orders(std::uint32_t rank) const {
  const msg::RankCheckin& checkin = sight_.ranks[rank].checkin;
  return told_[rank].serial == 0 ||
         (checkin.term == sight_.term && checkin.orders >= told_[rank].serial);
}

void Gang::set_timers(Context& context) {
  const bool has_work = (plan_due_ && !asked_ && !refused_) || (orders_due_ && record_);
  if (has_work && !std::exchange(step_set_, true)) {
    context.after({}, msg::Tick{.serial = step_timer});
  }
  if (tick_set_) return;
  tick_set_ = refused_;
  for (std::uint32_t rank = 0; rank < told_.size() && !tick_set_; ++rank) {
    tick_set_ = !has_its_orders(rank);
  }
  if (tick_set_) context.after(gang_settings.resend, msg::Tick{.serial = resend_timer});
}

}  // namespace mesh
