// A rank's seat: the executor's batch, the gang's orders, and the checkins that answer them.
#include "gangs/rank.hpp"

#include "gangs/settings.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t rank_resend_timer = 1;

}  // namespace

void RankActor::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (const auto exited = payload.as<msg::Exited>()) {
    return context.exit(retiring_ ? "" : "its worker ended: " + exited->failure);
  }
  if (outlet_.receive(mail, seat_, context) || inlet_.receive(mail, seat_, context)) {
    return advance(context);
  }
  if (pmi_.receive(seat_, payload, context)) return;
  if (postbox_.receive(mail, parts(context))) return advance(context);
  const bool is_local = mail.from.member == context.self().member;
  if (is_local && mail.from.role == Role::worker) {
    from_worker(payload, context);
  } else if (is_local && (mail.from.role == Role::blobs || mail.from.role == Role::blob_disk)) {
    from_blobs(payload, context);
  } else if (!dispatch<msg::GangOrders, msg::Tick>(payload, [&](auto&& message) {
               on(std::forward<decltype(message)>(message), context);
             })) {
    from_executor(payload, context);
  }
  advance(context);
}

void RankActor::from_executor(const Payload& payload, Context& context) {
  dispatch<msg::WorkerAssign, msg::WorkerTrim, msg::WorkerAbort, msg::WorkerRetire, msg::Peek,
           msg::WorkerStart>(
      payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void RankActor::from_worker(const Payload& payload, Context& context) {
  if (const auto refused = payload.as<msg::WorkerRefused>()) return refuse(*refused, context);
  if (payload.is<msg::WorkerUse>() || payload.is<msg::WorkerReady>()) {
    context.send(executor_, payload);
    return;
  }
  dispatch<msg::RankPrinted, msg::WorkerResults, msg::RankPrepared, msg::RankMark,
           msg::RankUnrestorable>(
      payload, [&](auto&& message) { hear(std::forward<decltype(message)>(message), context); });
}

void RankActor::from_blobs(const Payload& answer, Context& context) {
  if (files_.awaits(context.tag())) {
    files_.on_answer(answer, context);
  } else if (auto stored = store_.on_answer(answer, context)) {
    on_stored(std::move(*stored), context);
  } else {
    on_fetched(answer, context);
  }
}

void RankActor::on(const msg::WorkerStart& start, Context& context) {
  executor_ = context.sender();
  variant_ = start.variant;
  seat_ = {.job = start.job,
           .lease = LeaseId{context.self().key},
           .spec = decode<msg::JobSpec>(start.spec).value_or(msg::JobSpec{}),
           .leader = start.leader};
  seat_.spec.env.clear();
  context.spawn(seat_.worker(), start);
}

void RankActor::on(const msg::WorkerAssign& assign, Context& /*context*/) {
  assign_ = assign;
  seat_.rank = static_cast<std::uint32_t>(assign.range.first());
  checkin_.job = seat_.job;
  checkin_.rank = seat_.rank;
}

void RankActor::on(const msg::WorkerTrim& trim, Context& context) {
  context.reply(msg::WorkerTrimmed{.batch = trim.batch});
}

void RankActor::on(const msg::WorkerAbort& abort, Context& /*context*/) {
  if (!notice_) notice_ = abort;
}

void RankActor::on(const msg::WorkerRetire& retire, Context& context) {
  retiring_ = true;
  context.send(seat_.worker(), retire);
}

/// A rank's output is read from the log.
void RankActor::on(const msg::Peek& /*peek*/, Context& context) {
  context.reply(msg::Peeked{});
}

/// Orders without a record only say that a checkin has been heard.
void RankActor::on(msg::GangOrders orders, Context& context) {
  const msg::GangOrders& last = seat_.orders;
  if (context.sender().role != Role::gang || orders.term < last.term) return;
  if (orders.term > last.term && orders.own.empty()) return;
  heard_ = orders.term > last.term ? orders.heard : std::max(heard_, orders.heard);
  if (orders.own.empty()) return;
  seat_.leader = context.sender().member;
  if (orders.term == last.term && orders.serial == last.serial) {
    check_in(true, context);
    return;
  }
  if (orders.term == last.term && orders.serial < last.serial) return;
  seat_.orders = std::move(orders);
  checkin_.term = seat_.orders.term;
  checkin_.orders = seat_.orders.serial;
  outlet_.on_orders(seat_, context);
  postbox_.on_orders(parts(context));
}

void RankActor::on(const msg::Tick& tick, Context& context) {
  if (tick.serial != rank_resend_timer) return;
  tick_set_ = false;
  if (retiring_) return;
  if (is_at(LifeStage::fetching) && !life_->asked) fetch(context);
  if (heard_ < checkin_.serial) check_in(true, context);
}

std::uint64_t RankActor::ordered() const {
  const std::vector<msg::RankRecord>& own = seat_.orders.own;
  return !own.empty() && own.front().lease == seat_.lease ? own.front().incarnation : 0;
}

void RankActor::advance(Context& context) {
  if (!assign_ || retiring_) return;
  if (life_) follow_life(context);
  if (is_at(LifeStage::ended) && ordered() != seat_.incarnation) {
    life_.reset();
    postbox_.end();
    checkin_ = {.job = seat_.job,
                .rank = seat_.rank,
                .serial = checkin_.serial,
                .term = checkin_.term,
                .orders = checkin_.orders,
                .incarnation = checkin_.incarnation};
  }
  if (!life_ && ordered() > seat_.incarnation) {
    begin_life(context);
    follow_life(context);
  }
  if (!life_ && !notice_) get_ready(context);
  check_in(false, context);
  if (notice_) leave_if_due(context);
  set_timer(context);
}

void RankActor::get_ready(Context& context) {
  if (checkin_.phase != msg::RankPhase::preparing) return;
  if (seat_.rank != 0 || !seat_.spec.programs.empty()) {
    checkin_.phase = msg::RankPhase::ready;
  } else if (!std::exchange(asked_port_, true)) {
    context.send(seat_.worker(), msg::RankPrepare{});
  }
}

/// Its processes must have gone. The rest is worth a short wait.
void RankActor::leave_if_due(Context& context) {
  if (is_at(LifeStage::running)) return;
  if (!leave_by_) leave_by_ = context.now() + gang_settings.farewell;
  const bool is_clear = !life_ || (seat_.orders.over && is_at(LifeStage::ended) && is_settled());
  if (!is_clear && context.now() < *leave_by_) return;
  context.send(executor_, msg::WorkerResults{.batch = assign_->batch, .ended = true});
  assign_.reset();
}

/// The checkin only gives the reason. Without it, the gang takes the seat for lost all the same.
void RankActor::refuse(const msg::WorkerRefused& refused, Context& context) {
  if (life_ && life_->stage <= LifeStage::running && !life_->aborted) {
    checkin_.phase = msg::RankPhase::crashed;
    checkin_.why = refused.why;
    check_in(false, context);
  }
  retiring_ = true;
  context.send(executor_, refused);
}

void RankActor::check_in(bool again, Context& context) {
  if (!assign_ || (checkin_ == told_ && !again)) return;
  told_.term = checkin_.term;
  told_.orders = checkin_.orders;
  if (checkin_ != told_ || checkin_.serial == 0) ++checkin_.serial;
  told_ = checkin_;
  context.send(seat_.gang(), checkin_);
}

void RankActor::set_timer(Context& context) {
  const bool waits = heard_ < checkin_.serial || leave_by_ || is_at(LifeStage::fetching) ||
                     is_at(LifeStage::settling);
  if (assign_ && waits && !std::exchange(tick_set_, true)) {
    context.after(gang_settings.resend, msg::Tick{.serial = rank_resend_timer});
  }
}

}  // namespace mesh
