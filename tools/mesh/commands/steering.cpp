// `move`, `pin`, `unpin`, `group` and `sched`: say where services are to run.
#include <set>

#include "base/units.hpp"
#include "commands/lockstep_views.hpp"
#include "commands/services.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// The gap is committed a moment after the move's ending.
constexpr Duration gap_patience = 1s;

Error usage(std::string_view command, std::string_view operands) {
  return bad_input("write it as `mesh {0} {1}`; see `mesh {0} --help`", command, operands);
}

msg::ServiceView with_gap(Client& client, msg::ServiceView service) {
  const Instant deadline = now() + gap_patience;
  for (Backoff backoff; service.gap_us < 0 && now() < deadline;) {
    backoff.pause();
    auto later = view_service(client, {.name = service.name});
    if (!later || later->moves != service.moves) break;
    service.gap_us = later->gap_us;
  }
  return service;
}

std::string arrival_of(const msg::ServiceView& service, bool moved, const msg::MoveService& move) {
  const char* pinned = move.pin ? " and is pinned there" : "";
  if (!moved) return fmt::format("{} is on {} already{}\n", move.name, move.member, pinned);
  const std::string gap = service.gap_us < 0 ? "unknown" : format_duration(service.gap_us * 1us);
  return fmt::format("{} moved to {}{}; the gap was {}\n", move.name, move.member, pinned, gap);
}

Result<Exit> carry_out(const Invocation& call, const msg::MoveService& move) {
  const auto outcomes = Outcomes::begin(call);
  if (!outcomes) return outcomes.error();
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  const auto target = fleet->named(move.member);
  if (!target) return target.error();
  const auto before = view_service(call.client, {.name = move.name});
  if (!before) return before.error();
  const auto tickets = call.client.ask<msg::ServiceTickets>(move);
  if (!tickets) return tickets.error();
  if (move.pin && before->member == MemberId::none) {
    call.console.note(fmt::format("{} is pinned to {}, and starts there", move.name, move.member));
    if (!call.wants_json()) return Exit::success;
    const auto pinned = view_service(call.client, {.name = move.name});
    if (!pinned) return pinned.error();
    call.show(record_of(*pinned, *fleet));
    return Exit::success;
  }
  auto service = outcomes->await_own(*tickets);
  if (!service) return service.error();
  std::string trouble = service->outcome_failure;
  if (trouble.empty() && service->member != target->record.id) {
    trouble = "a later request has taken its place";
  }
  if (!trouble.empty()) {
    return failure("{} {} move to {}: {}; see `{}`", move.name,
                   move.pin ? "is pinned, but did not" : "did not", move.member, trouble,
                   call.command_line("explain " + move.name));
  }
  const bool moved = service->moves != before->moves;
  if (moved) service = with_gap(call.client, std::move(*service));
  if (call.wants_json()) {
    call.show(record_of(*service, *fleet));
  } else if (moved || before->member == service->member) {
    call.console.print(arrival_of(*service, moved, move));
  } else {
    call.console.print(fmt::format("{} has started on {}\n", move.name, move.member));
  }
  return Exit::success;
}

Result<Exit> move_service(const Invocation& call) {
  if (!call.arguments.has("to")) return usage("move", "NAME --to MEMBER");
  return carry_out(call,
                   {.name = call.arguments.operands.front(), .member = call.arguments.text("to")});
}

Result<Exit> pin(const Invocation& call) {
  const Words& words = call.arguments.operands;
  if (words.size() != 2) return usage("pin", "NAME MEMBER");
  return carry_out(call, {.name = words[0], .member = words[1], .pin = true});
}

Result<Exit> unpin(const Invocation& call) {
  const std::string& name = call.arguments.operands.front();
  const auto done = call.client.ask<msg::Done>(msg::UnpinService{.name = name});
  if (!done) return done.error();
  call.confirm(name + " may be moved again", {{"name", name}, {"pinned", Value{}}});
  return Exit::success;
}

Result<> reform(const Invocation& call, const std::string& group) {
  const auto outcomes = Outcomes::begin(call);
  if (!outcomes) return outcomes.error();
  const auto tickets = call.client.ask<msg::ServiceTickets>(msg::ReformGroup{.name = group});
  if (!tickets) return tickets.error();
  for (const msg::ServiceTicket& ticket : tickets->services) {
    const auto service = outcomes->await(ticket);
    if (!service) return service.error();
    if (service->outcome_failure.empty()) continue;
    return failure("{} {}: {}; see `{}`", ticket.name,
                   service->lockstep.empty() ? "did not join its group" : "was not re-formed",
                   service->outcome_failure, call.command_line("explain " + ticket.name));
  }
  return {};
}

Result<Exit> group(const Invocation& call) {
  const Words& words = call.arguments.operands;
  const std::string& name = words.front();
  if (words == Words{name, "reform"}) {
    if (const auto reformed = reform(call, name); !reformed) return reformed.error();
  } else if (words.size() > 1) {
    return usage("group", "NAME [reform]");
  }
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  auto views = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!views) return views.error();
  for (const msg::ServiceView& one : views->services) {
    if (one.name != name || one.lockstep.empty()) continue;
    show_lockstep(call, one, *fleet);
    return Exit::success;
  }
  std::erase_if(views->services, [&](const msg::ServiceView& one) {
    return name.empty() || one.group != name || one.state == msg::ServiceState::stopped;
  });
  if (views->services.empty()) {
    return bad_input(
        "no service is in a group '{}', and no lockstep group has that name; see `mesh services`",
        name);
  }
  show_services(call, views->services, *fleet);
  std::set<MemberId> members;
  for (const msg::ServiceView& one : views->services) members.insert(one.member);
  members.erase(MemberId::none);
  if (members.size() > 1) {
    call.console.note(fmt::format("the group is spread over {} members; `{}` brings it together",
                                  members.size(), call.command_line("group " + name + " reform")));
  }
  return Exit::success;
}

Result<Exit> show_decisions(const Invocation& call) {
  const auto log = call.client.ask<msg::Decisions>(msg::DecisionsQuery{});
  if (!log) return log.error();
  Records records;
  for (const msg::Decision& one : log->decisions) records.push_back(record_of(one));
  call.show(std::move(records), {"time", "service", "event", "text"});
  return Exit::success;
}

Result<Exit> show_steering(const Invocation& call) {
  const auto views = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!views) return views.error();
  call.show(Record{{"paused", views->paused}, {"autoreform", views->autoreform}});
  return Exit::success;
}

Result<Exit> steer(const Invocation& call, msg::Steering steering, std::string_view meaning) {
  const auto done = call.client.ask<msg::Done>(msg::SteerScheduler{.steering = steering});
  if (!done) return done.error();
  call.console.note(meaning);
  return call.wants_json() ? show_steering(call) : Exit::success;
}

Result<Exit> sched(const Invocation& call) {
  const std::string words = joined(call.arguments.operands, " ");
  if (words == "log") return show_decisions(call);
  if (words == "pause") {
    return steer(call, msg::Steering::pause,
                 "rebalancing is paused; placement, `drain` and `move` go on");
  }
  if (words == "resume") return steer(call, msg::Steering::resume, "rebalancing goes on");
  if (words == "autoreform on") {
    return steer(call, msg::Steering::autoreform_on,
                 "a group that is spread is brought together, and a lockstep group takes the set "
                 "that is proposed");
  }
  if (words == "autoreform off") {
    return steer(
        call, msg::Steering::autoreform_off,
        "a group that is spread, or has a set proposed, waits for `mesh group NAME reform`");
  }
  if (!words.empty()) return usage("sched", "pause|resume|log|autoreform on|autoreform off");
  return show_steering(call);
}

}  // namespace

std::vector<Command> steering_commands() {
  return {
      {{.name = "move",
        .summary = "Move a service with its view, and wait until the move has ended",
        .operands = Operands::one,
        .operand_name = "NAME",
        .options = {{"to", "MEMBER", "Where it goes"}, timeout_option, json_option},
        .examples = {"mesh move counter --to m2"}},
       move_service},
      {{.name = "pin",
        .summary = "Move a service to a member, and keep it there",
        .operands = Operands::many,
        .operand_name = "NAME MEMBER",
        .options = {timeout_option, json_option},
        .examples = {"mesh pin counter m2"}},
       pin},
      {{.name = "unpin",
        .summary = "Let a service be moved again",
        .operands = Operands::one,
        .operand_name = "NAME",
        .options = {json_option},
        .examples = {"mesh unpin counter"}},
       unpin},
      {{.name = "group",
        .summary = "Show a group; bring it onto one member, or accept a lockstep group's proposal",
        .operands = Operands::many,
        .operand_name = "NAME [reform]",
        .options = {timeout_option, json_option},
        .examples = {"mesh group pipeline", "mesh group pipeline reform"}},
       group},
      {{.name = "sched",
        .summary = "Show or steer the scheduler of services, or list its decisions",
        .operands = Operands::many,
        .operand_name = "[pause | resume | log | autoreform on|off]",
        .options = {json_option},
        .examples = {"mesh sched pause", "mesh sched log", "mesh sched autoreform off"}},
       sched},
  };
}

}  // namespace mesh::cli
