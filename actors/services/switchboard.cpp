// Finds services, follows them when they move, and gives up on a call when its patience is over.
#include "services/switchboard.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "fleet/view.hpp"
#include "schema/consensus.hpp"
#include "services/limits.hpp"
#include "services/settings.hpp"
#include "services/table.hpp"

namespace mesh {
namespace {

msg::Answer wrap(const Payload& answer) {
  return {.kind = answer.kind(), .body = answer.copy()};
}

}  // namespace

void Switchboard::receive(const Envelope& mail, Context& context) {
  dispatch<msg::Ask, msg::RoutedAnswer, msg::Tick, msg::ServiceGone, msg::ServiceRoute,
           msg::Failure, msg::FleetView, msg::SwitchboardStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (!names_.empty()) alarm_.set(context.now() + service_settings.switchboard_tick, context);
}

void Switchboard::on(const msg::SwitchboardStart& start, Context& context) {
  session_ = start.session;
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Switchboard::on(msg::FleetView view, Context& /*context*/) {
  view_ = std::move(view);
}

void Switchboard::on(msg::Ask ask, Context& context) {
  auto call = decode<msg::CallService>(ask.body).value_or(msg::CallService{});
  if (!check_name("service", call.name)) {
    context.reply(wrap(no_such_service(call.name)));
  } else if (call.bytes.size() > service_limits::message_bytes) {
    context.reply(wrap(bad_input("a call of {} bytes is over the limit of {}", call.bytes.size(),
                                 format_size(service_limits::message_bytes))));
  } else if (names_.size() >= service_settings.open_calls ||
             bytes_ >= service_settings.open_call_bytes) {
    context.reply(
        wrap(failure("{} is at its limit of {} open calls or {} in them; the call was not made",
                     name_of(view_, context.self().member), service_settings.open_calls,
                     format_size(service_settings.open_call_bytes))));
  } else if (is_at_share(ask.user)) {
    context.reply(wrap(failure(
        "one user may have {} open calls or {} in them; the call was not made",
        service_settings.open_calls / 2, format_size(service_settings.open_call_bytes / 2))));
  } else {
    if (lines_.size() > service_limits::services) {
      std::erase_if(lines_, [](const auto& entry) { return entry.second.calls.empty(); });
    }
    Line& line = lines_[call.name];
    const bool was_idle = line.calls.empty();
    bytes_ += call.bytes.size();
    Share& share = shares_[ask.user];
    share = {share.calls + 1, share.bytes + call.bytes.size()};
    names_[++last_serial_] = call.name;
    line.calls[last_serial_] = {
        .asker = context.asker(),
        .user = std::move(ask.user),
        .bytes = std::move(call.bytes),
        .began = context.now(),
        .patience = std::min(from_ms(call.patience_ms), service_limits::call_patience)};
    if (was_idle) {
      line.retries = 0;
      line.retry_at = context.now() + service_settings.first_call_retry;
      if (!line.route || line.route->instance == InstanceId::none) locate(call.name, line, context);
    }
    transmit(line, context);
  }
}

void Switchboard::on(msg::RoutedAnswer answer, Context& context) {
  const auto name = names_.find(answer.serial);
  if (answer.session != session_ || name == names_.end()) return;
  Line& line = lines_.at(name->second);
  Call& call = line.calls.at(answer.serial);
  if (!call.sent_to.contains(context.sender().member)) return;
  const msg::CallAnswer said{.bytes = std::move(answer.bytes)};
  finish(call, answer.refused ? Payload{failure("{}", as_text(said.bytes))} : Payload{said},
         context);
  if (answer.serial == line.calls.begin()->first) {
    line.retries = 0;
    line.retry_at = context.now() + service_settings.first_call_retry;
  }
  transmit(line, context);
}

void Switchboard::on(const msg::ServiceGone& gone, Context& context) {
  for (auto& [name, line] : lines_) {
    if (!line.route || line.route->instance != gone.instance) continue;
    if (line.route->member != context.sender().member) continue;
    if (gone.where.empty() || gone.where.front().instance <= gone.instance) {
      line.route->instance = InstanceId::none;
      if (!line.calls.empty()) locate(name, line, context);
      continue;
    }
    const msg::ServiceWhere& where = gone.where.front();
    reroute(line, {.service = where.service, .member = where.member, .instance = where.instance},
            context);
  }
}

bool Switchboard::is_at_share(const std::string& user) const {
  const auto share = shares_.find(user);
  return !user.empty() && share != shares_.end() &&
         (share->second.calls >= service_settings.open_calls / 2 ||
          share->second.bytes >= service_settings.open_call_bytes / 2);
}

Switchboard::Line* Switchboard::line_asked_by(std::uint64_t tag) {
  const auto name = names_.find(tag);
  return name == names_.end() ? nullptr : &lines_.at(name->second);
}

void Switchboard::on(const msg::ServiceRoute& route, Context& context) {
  if (Line* line = line_asked_by(context.tag())) reroute(*line, route, context);
}

void Switchboard::on(const msg::Failure& failure, Context& context) {
  Line* line = line_asked_by(context.tag());
  if (line == nullptr || failure.fault == Fault::unavailable) return;
  // A call that has been sent may still be answered, or may have been applied.
  for (auto& [serial, call] : line->calls) {
    // A question from before a call may have an answer from before its service was deployed.
    if (serial > context.tag()) break;
    if (call.sent_to.empty()) {
      finish(call, failure, context);
    } else if (line->route && line->route->instance == InstanceId::none) {
      finish(call, unavailable("the call's outcome is unknown: {}", failure.message), context);
    }
  }
  if (line->route) line->route->instance = InstanceId::none;
  transmit(*line, context);
}

void Switchboard::on(const msg::Tick& tick, Context& context) {
  alarm_.rang(tick);
  for (auto& [name, line] : lines_) {
    expire(name, line, context);
    if (!line.calls.empty() && context.now() >= line.retry_at) {
      const bool placed = line.route && line.route->instance != InstanceId::none;
      line.retry_at =
          context.now() + backed_off(service_settings.first_call_retry, placed ? ++line.retries : 0,
                                     service_settings.longest_call_retry);
      line.sent = 0;
      locate(name, line, context);
    }
    transmit(line, context);
  }
}

void Switchboard::locate(const std::string& name, const Line& line, Context& context) const {
  if (view_.leader == MemberId::none) return;
  const Payload question = msg::LocateService{.name = name};
  context.send(remote(view_.leader, Role::replica),
               msg::Read{.kind = question.kind(), .body = question.copy()},
               line.calls.rbegin()->first);
}

void Switchboard::reroute(Line& line, const msg::ServiceRoute& route, Context& context) {
  if (line.route == route) return;
  const bool is_older =
      line.route && route.instance != InstanceId::none && route.instance < line.route->instance;
  if (is_older) return;
  line.route = route;
  line.sent = line.retries = 0;
  line.retry_at = context.now() + service_settings.first_call_retry;
  transmit(line, context);
}

void Switchboard::transmit(Line& line, Context& context) {
  auto& calls = line.calls;
  while (!calls.empty() && calls.begin()->second.over) {
    names_.erase(calls.begin()->first);
    calls.erase(calls.begin());
  }
  if (!line.route || line.route->instance == InstanceId::none) return;
  const Address service = remote(line.route->member, Role::service, raw(line.route->instance));
  std::size_t place = 0;
  for (auto& [serial, call] : calls) {
    if (++place > service_settings.call_window) break;
    if (serial <= line.sent || call.over) continue;
    line.sent = serial;
    call.sent_to.insert(line.route->member);
    context.send(service, msg::RoutedCall{.session = session_,
                                          .serial = serial,
                                          .settled = calls.begin()->first,
                                          .bytes = call.bytes,
                                          .user = call.user});
  }
}

void Switchboard::expire(const std::string& name, Line& line, Context& context) {
  for (auto& [serial, call] : line.calls) {
    const Duration patience =
        line.route ? call.patience : std::min(call.patience, service_settings.locate_patience);
    if (call.over || context.now() < call.began + patience) continue;
    finish(
        call,
        line.route
            ? unavailable("{} did not answer within {}, and the call {}; see `mesh "
                          "explain {}`",
                          name, format_duration(patience),
                          call.sent_to.empty() ? "was not made" : "may or may not be applied", name)
            : unavailable("no leader said where {} is within {}, so the call was not "
                          "made ({})",
                          name, format_duration(patience), reachability(view_)),
        context);
  }
}

void Switchboard::finish(Call& call, const Payload& answer, Context& context) {
  if (std::exchange(call.over, true)) return;
  Share& share = shares_.at(call.user);
  share = {share.calls - 1, share.bytes - call.bytes.size()};
  if (share.calls == 0) shares_.erase(call.user);
  bytes_ -= std::exchange(call.bytes, {}).size();
  context.answer(call.asker, wrap(answer));
}

}  // namespace mesh
