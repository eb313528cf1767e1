// A program's sends, receives and output, and the rule that holds them back.
#include "gangs/postbox.hpp"

#include <algorithm>

#include "exec/rank_send_room.hpp"
#include "gangs/replay_settings.hpp"

namespace mesh {

void Postbox::begin(bool restores, const RankParts& parts) {
  const TrafficBounds bounds = traffic_bounds(parts.seat.spec);
  life_ = PostLife{.bounds = bounds, .sent = SentLog{bounds}, .inbox = RankInbox{bounds.window}};
  life_->saving.answered_call = parts.seat.orders.checkpoint_call;
  life_->record.begin(parts.seat, parts.context);
  life_->record.follow_orders(parts.seat);
  if (!restores) start_running(0, parts);
}

void Postbox::process_ended(bool succeeded, const RankParts& parts) {
  if (!life_) return;
  Saving& saving = life_->saving;
  if (saving.stage == SaveStage::writing || saving.stage == SaveStage::storing) {
    end_save("its process has ended", parts);
  }
  saving.asked = saving.at_rest = false;
  life_->receiving.reset();
  life_->stage = succeeded && is_running() ? ProcessStage::succeeded : ProcessStage::gone;
  if (life_->stage == ProcessStage::succeeded) life_->record.finish();
}

void Postbox::end() {
  life_.reset();
}

bool Postbox::receive(const Envelope& mail, const RankParts& parts) {
  if (mail.from == parts.seat.worker().on(parts.context.self().member)) {
    return life_ && dispatch<msg::RankSend, msg::RankReceive, msg::RankPrinted, msg::RankSendWaits,
                             msg::RankAtRest, msg::RankSaved, msg::RankTraffic>(
                        mail.payload, [&](auto&& message) {
                          life_->watching.silent = 0;
                          hear(std::forward<decltype(message)>(message), parts);
                        });
  }
  if (const auto timer = mail.payload.as<msg::Tick>()) return on_timer(timer->serial, parts);
  return dispatch<msg::RankPacket, msg::RankReceipt, msg::ReceivesLogged, msg::ReceivesRecalled>(
      mail.payload, [&](const auto& message) { on(message, parts); });
}

void Postbox::hear(const msg::RankSend& send, const RankParts& parts) {
  if (!is_running() || send.to >= parts.seat.spec.ranks || life_->sent_bytes >= life_->send_limit ||
      send.bytes.size() > replay_settings.max_message_bytes) {
    return fail("its process has sent a message that it may not", parts);
  }
  life_->sent_bytes += room_taken_by(send);
  const RankLane lane = lane_with(send.to, send.collective);
  life_->held_sends.push_back({.receives = life_->record.count(),
                               .lane = lane,
                               .end = life_->sent.add(lane, send.bytes, parts.seat)});
}

void Postbox::hear(const msg::RankSendWaits& /*waits*/, const RankParts& /*parts*/) {
  // More room may be on its way to the process.
  life_->send_waits = life_->sent_bytes >= life_->send_limit;
}

void Postbox::hear(const msg::RankReceive& request, const RankParts& parts) {
  const bool is_any = request.from < 0;
  if (!is_running() || life_->receiving || (is_any && request.collective) ||
      std::cmp_greater_equal(request.from, parts.seat.spec.ranks)) {
    return fail("its process has asked for a message that it may not", parts);
  }
  life_->receiving = request;
  if (!is_any || !replays(parts.seat.spec)) return;
  ReceiveRecord& record = life_->record;
  record.want_log();
  if (!record.forced() && record.order().sources.size() >= replay_settings.max_receives) {
    fail(fmt::format("it has received from any rank {} times without a checkpoint; call "
                     "mesh_safe_point more often",
                     replay_settings.max_receives),
         parts);
  }
}

void Postbox::hear(msg::RankPrinted printed, const RankParts& /*parts*/) {
  life_->held_prints.push_back({life_->record.count(), std::move(printed)});
}

bool Postbox::accepts(const msg::RankRoute& route, const RankParts& parts) const {
  const RankSeat& seat = parts.seat;
  return is_serving() && route.launch() == seat.launch &&
         route.to_incarnation() == seat.incarnation &&
         seat.is_from(parts.context.sender(), route.from(), route.incarnation());
}

void Postbox::on(const msg::RankPacket& packet, const RankParts& parts) {
  const msg::RankRoute& route = packet.route;
  if (route.from() >= parts.seat.spec.ranks) return;
  const RankLane lane = lane_with(route.from(), route.collective());
  if (!accepts(route, parts)) {
    // Anybody may have sent it, so what it says counts only until the next.
    missed_[lane] = route.incarnation();
    return;
  }
  seal(packet.seal);
  life_->inbox.on(lane, packet, parts.seat, parts.context);
}

void Postbox::on(const msg::RankReceipt& receipt, const RankParts& parts) {
  if (!accepts(receipt.route, parts)) return;
  const RankLane lane = lane_with(receipt.route.from(), receipt.route.collective());
  life_->sent.on(lane, receipt, parts.seat, parts.context);
  const bool is_full = life_->sent.kept().unsaved >= life_->bounds.log;
  if (is_full == life_->watching.debtors.empty()) count_debtors();
}

void Postbox::on(const msg::ReceivesLogged& logged, const RankParts& parts) {
  if (life_) life_->record.on(logged, parts.context);
}

void Postbox::on(const msg::ReceivesRecalled& recalled, const RankParts& parts) {
  if (life_) life_->record.on(recalled, parts.context);
}

void Postbox::on_orders(const RankParts& parts) {
  if (!life_) return;
  const msg::GangOrders& orders = parts.seat.orders;
  life_->record.follow_orders(parts.seat);
  if (!is_serving()) return;
  meet_peers(parts);
  follow_commit(parts);
  seal(orders.seal_call);
  life_->watching.seal_wanted = orders.seal_call == life_->watching.seal;
  if (orders.stuck == parts.seat.incarnation) fail(why_stuck(), parts);
}

void Postbox::meet_peers(const RankParts& parts) {
  life_->inbox.follow_orders(parts.seat);
  life_->sent.follow_orders(parts.seat, parts.context);
  for (auto place = missed_.begin(); place != missed_.end();) {
    if (incarnation_at(parts.seat, place->first) < place->second) {
      ++place;
      continue;
    }
    life_->inbox.ask_again(place->first, parts.seat, parts.context);
    place = missed_.erase(place);
  }
}

void Postbox::advance(const RankParts& parts) {
  if (!life_) return;
  if (life_->record.has_lapsed() && !life_->lapse) {
    life_->lapse = {msg::LapseCause::log, "the record of its receives is not to be had"};
  }
  if (is_running() && life_->receiving && !life_->failed && !life_->lapse) deliver(parts);
  life_->record.advance(parts.seat, parts.context);
  release(parts);
  if (is_running()) {
    give_room(parts);
    advance_saving(parts);
  }
  set_timers(parts);
}

void Postbox::deliver(const RankParts& parts) {
  RankInbox& inbox = life_->inbox;
  const bool is_recorded = life_->receiving->from < 0 && replays(parts.seat.spec);
  if (is_recorded && !life_->record.is_recalled()) return;
  const std::optional<RankLane> lane = awaited_lane();
  auto message = lane ? inbox.take(*lane, parts.seat, parts.context)
                      : inbox.take_any(parts.seat, parts.context);
  if (message) {
    if (is_recorded) life_->record.note(message->from);
    life_->receiving.reset();
    parts.context.send(parts.seat.worker(), *message);
  } else if (const auto sender = inbox.diverged()) {
    life_->lapse = {msg::LapseCause::divergence,
                    fmt::format("rank {} has sent other messages in its replay than at first, so "
                                "the program is not deterministic",
                                *sender)};
  } else if (lane && inbox.is_exhausted(*lane)) {
    fail(waits_for(*lane) + ", which has finished", parts);
  }
}

void Postbox::release(const RankParts& parts) {
  if (life_->stage == ProcessStage::restoring) return;
  const std::uint64_t safe = life_->record.safe();
  std::deque<HeldSend>& sends = life_->held_sends;
  while (!sends.empty() && sends.front().receives <= safe) {
    const HeldSend send = sends.front();
    sends.pop_front();
    // Neighbours in one lane leave together.
    if (!sends.empty() && sends.front().lane == send.lane && sends.front().receives <= safe) {
      continue;
    }
    life_->sent.release(send.lane, send.end, parts.seat, parts.context);
  }
  // Nothing will be replayed in a launch that has ended, and its last words may explain why.
  const msg::GangOrders& orders = parts.seat.orders;
  const bool is_final =
      (!orders.running || orders.over) && orders.own.front().incarnation == parts.seat.incarnation;
  std::deque<HeldPrint>& prints = life_->held_prints;
  for (; !prints.empty() && (is_final || prints.front().receives <= safe); prints.pop_front()) {
    const msg::RankPrinted& printed = prints.front().printed;
    parts.outlet.print(printed.stream, printed.bytes, parts.seat, parts.context);
  }
  if (life_->stage == ProcessStage::succeeded && is_safe()) life_->sent.finish();
}

/// Room that has been given cannot be taken back, so the log may pass its bound by that much.
void Postbox::give_room(const RankParts& parts) {
  const std::uint64_t room = std::min(life_->sent.room(), replay_settings.send_room_bytes);
  if (room == 0 || life_->send_limit > life_->sent_bytes + room / 2) return;
  life_->send_limit = life_->sent_bytes + room;
  life_->send_waits = false;
  parts.context.send(parts.seat.worker(), msg::RankSendRoom{.limit = life_->send_limit});
}

void Postbox::fail(std::string why, const RankParts& parts) {
  if (std::exchange(life_->failed, true)) return;
  parts.context.send(parts.seat.worker(), msg::RankFail{.value = 1, .why = std::move(why)});
}

void Postbox::report(msg::RankCheckin& checkin) const {
  if (!life_) return;
  const Saving& saving = life_->saving;
  const Watching& watching = life_->watching;
  life_->record.report(checkin);
  checkin.kept_bytes = watching.kept_bytes;
  checkin.waits_for = watching.debtors;
  checkin.save_failure = is_running() ? saving.failure : "";
  checkin.answered_call = saving.answered_call;
  checkin.saving = saving.asked ? msg::RankSaving::asked : msg::RankSaving::none;
  if (saving.at_rest || saving.stage != SaveStage::none) {
    checkin.saving = msg::RankSaving::under_way;
  }
  const std::uint64_t seal = watching.seal_wanted ? watching.seal : 0;
  if (std::exchange(checkin.seal, seal) != seal) {
    checkin.sealed = seal == 0 ? std::vector<msg::ReceiveOrder>{} : watching.sealed;
  }
  checkin.stall = watching.stall;
  checkin.balance = watching.balance;
}

}  // namespace mesh
