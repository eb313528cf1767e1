// A rank's side of the event logger.
#include "gangs/receive_record.hpp"

#include <algorithm>
#include <span>

#include "gangs/replay_settings.hpp"

namespace mesh {

void drop_receives_before(msg::ReceiveOrder& order, std::uint64_t first) {
  if (first <= order.first) return;
  const std::uint64_t count = std::min<std::uint64_t>(first - order.first, order.sources.size());
  order.sources.erase(order.sources.begin(),
                      order.sources.begin() + static_cast<std::ptrdiff_t>(count));
  order.first = first;
}

void ReceiveRecord::begin(const RankSeat& seat, Context& context) {
  const msg::RankRecord& own = seat.orders.own.front();
  recall_ = own.filled_log;
  if (recall_.id() != 0) return ask_to_recall(seat, context);
  if (!own.script.empty()) order_ = own.script.front();
}

void ReceiveRecord::restore(std::uint64_t count) {
  restored_ = true;
  count_ = safe_ = count;
  start_replay();
}

void ReceiveRecord::finish() {
  if (is_recalled() || !restored_) return;
  recall_ = {};
  order_ = {};
  lapsed_ = false;
  start_replay();
}

void ReceiveRecord::start_replay() {
  if (!is_recalled()) return;
  lapsed_ = order_.first > count_;
  if (lapsed_) return;
  drop_receives_before(order_, count_);
  safe_ = end();
}

std::optional<std::uint32_t> ReceiveRecord::forced() const {
  if (!is_recalled() || count_ == end()) return std::nullopt;
  return order_.sources[count_ - order_.first];
}

void ReceiveRecord::note(std::uint32_t source) {
  if (count_++ == end()) order_.sources.push_back(static_cast<std::uint16_t>(source));
}

void ReceiveRecord::cover(std::uint64_t count) {
  if (is_recalled()) drop_receives_before(order_, count);
}

void ReceiveRecord::on(const msg::ReceivesRecalled& recalled, const Context& context) {
  if (recall_.id() == 0 || recalled.id != recall_.id()) return;
  if (context.sender() != remote(recall_.member(), Role::logger)) return;
  recall_ = {};
  lapsed_ = recalled.order.empty();
  if (lapsed_) return;
  order_ = recalled.order.front();
  start_replay();
}

void ReceiveRecord::on(const msg::ReceivesLogged& logged, const Context& context) {
  if (logged.id != log_.place.id() || logged.session < log_.session) return;
  if (context.sender() != remote(log_.place.member(), Role::logger)) return;
  if (logged.verdict == msg::LogVerdict::other_session) {
    if (logged.session == log_.session) return;
    log_.session = logged.session;
    log_.lost = log_.end.has_value();
  } else if (logged.verdict == msg::LogVerdict::lost) {
    // A logger that opens no log is full, and so may be the next. This is waited out like silence.
    if (!log_.end) return;
    log_.lost = true;
  } else if (logged.end <= end() && logged.end > log_.end) {
    log_.end = logged.end;
  } else {
    return;
  }
  log_.asked = false;
}

void ReceiveRecord::follow_orders(const RankSeat& seat) {
  const msg::RankRecord& own = seat.orders.own.front();
  // An older log is a predecessor's.
  if (own.incarnation != seat.incarnation || own.log.id() < seat.incarnation) return;
  if (own.log != log_.place) log_ = {.place = own.log};
  log_.counts = own.filled_log == own.log;
}

void ReceiveRecord::advance(const RankSeat& seat, Context& context) {
  if (log_.counts && log_.end) safe_ = std::max(safe_, *log_.end);
  if (log_.place.id() == 0 || log_.asked || log_.lost || !is_recalled() || log_.end == end()) {
    return;
  }
  silent_ticks_ = 0;
  log_.asked = true;
  ask_to_log(seat, context);
}

/// Its answer is not awaited, so the next receive is logged at once.
void ReceiveRecord::probe(const RankSeat& seat, Context& context) const {
  if (!log_.lost && log_.end == end()) ask_to_log(seat, context);
}

void ReceiveRecord::ask_to_recall(const RankSeat& seat, Context& context) const {
  context.send(remote(recall_.member(), Role::logger),
               msg::RecallReceives{.job = seat.job, .id = recall_.id()});
}

void ReceiveRecord::ask_to_log(const RankSeat& seat, Context& context) const {
  const std::uint64_t first = std::max(order_.first, log_.end.value_or(0));
  const auto part = std::span{order_.sources}.subspan(
      first - order_.first, std::min(end() - first, replay_settings.max_receives_at_once));
  context.send(remote(log_.place.member(), Role::logger),
               msg::LogReceives{.job = seat.job,
                                .id = log_.place.id(),
                                .session = log_.session,
                                .opens = !log_.end,
                                .needed = order_.first,
                                .first = first,
                                .sources = {part.begin(), part.end()}});
}

void ReceiveRecord::tick(const RankSeat& seat, Context& context) {
  if (!awaits_answer()) return;
  if (++silent_ticks_ >= replay_settings.log_patience_ticks) {
    lapsed_ = std::exchange(recall_, {}).id() != 0;
    log_.lost = std::exchange(log_.asked, false);
    return;
  }
  if (silent_ticks_ % replay_settings.log_resend_ticks != 0) return;
  if (recall_.id() != 0) return ask_to_recall(seat, context);
  ask_to_log(seat, context);
}

void ReceiveRecord::report(msg::RankCheckin& checkin) const {
  checkin.recalled = is_recalled();
  checkin.wants_log = wants_log_;
  checkin.lost_log = log_.lost ? log_.place.id() : 0;
  checkin.filled_log = !log_.lost && log_.end >= safe_ ? log_.place.id() : 0;
}

}  // namespace mesh
