// `services` and `explain SERVICE`: how services stand, and why.
#include <algorithm>

#include "base/units.hpp"
#include "commands/follow.hpp"
#include "commands/lockstep_views.hpp"
#include "commands/scores.hpp"
#include "commands/services.hpp"
#include "policy/rules.hpp"
#include "show/local_time.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Value unless_empty(std::string text) {
  return text.empty() ? Value{} : Value{std::move(text)};
}

Field rate_field(std::string name, double rate) {
  return rate < 0 ? Field{std::move(name)} : Field{std::move(name), rate, format_rate(rate)};
}

Value if_known(double number) {
  return number < 0 ? Value{} : Value{number};
}

Field gap_of(const msg::ServiceView& service) {
  if (service.gap_us < 0) return {"gap_ms"};
  const double gap_ms = static_cast<double>(service.gap_us) / 1e3;
  return {"gap_ms", gap_ms, fmt::format("{:.1f}", gap_ms)};
}

/// In text, each card's number on its member, and the share of it where that is not all.
Field gpus_of(const msg::ServiceView& service) {
  Records cards;
  Words shown;
  for (const msg::ServiceCard& card : service.gpus) {
    const double share = card.millis / 1e3;
    cards.push_back(
        {{"device", std::uint64_t{card.device}}, {"uuid", card.uuid}, {"share", share}});
    shown.push_back(fmt::format("{}{}", card.device, share < 1 ? fmt::format(" ({})", share) : ""));
  }
  return {"gpus", std::move(cards), joined(shown, ",")};
}

/// The two clocks may differ a little, so an age is never less than 0.
Value checkpoint_age_of(const msg::ServiceView& service) {
  if (service.checkpoint_ms == 0) return {};
  const Duration wall = std::chrono::system_clock::now().time_since_epoch();
  return std::max(0.0, to_seconds(wall - from_ms(service.checkpoint_ms)));
}

Records performance_of(const msg::ServiceView& service, const Fleet& fleet) {
  Records records;
  for (const msg::Performance& one : service.performance) {
    records.push_back({{"member", fleet.name_of(one.member)},
                       rate_field("step_rate", one.step_rate),
                       {"step_us", if_known(one.step_us)},
                       rate_field("call_rate", one.call_rate),
                       {"call_us", if_known(one.call_us)},
                       {"cpus", if_known(one.cpus)}});
  }
  return records;
}

Records channels_of(const msg::ServiceView& service) {
  Records records;
  for (const msg::ChannelView& one : service.channels) {
    records.push_back({{"name", one.name},
                       {"from", one.from},
                       {"to", one.to},
                       {"capacity", std::uint64_t{one.capacity}}});
  }
  return records;
}

/// Columns that most fleets leave empty appear only when a service has something in them.
std::vector<std::string> columns_for(const Records& records) {
  std::vector<std::string> columns{"name", "state", "member", "address", "moves", "gap_ms"};
  const auto is_used = [&](std::string_view name) {
    return std::any_of(records.begin(), records.end(), [&](const Record& record) {
      const auto field = std::find_if(record.begin(), record.end(),
                                      [&](const Field& one) { return one.name == name; });
      return !std::holds_alternative<std::monostate>(field->value) && field->shown != "";
    });
  };
  for (const char* name :
       {"user", "queue", "project", "gpus", "view_bytes", "checkpoint_age_s", "restarts", "target",
        "pinned", "group", "epoch", "step", "proposal", "lost_state", "why"}) {
    if (is_used(name)) columns.emplace_back(name);
  }
  return columns;
}

Result<Exit> list_services(const Invocation& call) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  auto views = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!views) return views.error();
  if (!call.arguments.has("all")) drop_stopped(views->services);
  show_services(call, views->services, *fleet);
  if (views->paused) call.console.note("rebalancing is paused until `mesh sched resume`");
  return Exit::success;
}

}  // namespace

bool names_a_service(const Invocation& call) {
  return call.arguments.operands.front().find_first_not_of("0123456789") != std::string::npos;
}

Record record_of(const msg::ServiceView& service, const Fleet& fleet) {
  const bool lost = !service.lost_state.empty();
  const std::string members = joined(members_of(service, fleet), ",");
  const bool group_pinned = !service.lockstep.empty() && service.lockstep.front().pinned;
  Record record{
      {"name", service.name},
      {"user", unless_empty(service.user)},
      {"queue", service.queue, service.queue == implicit_queue ? "" : service.queue},
      {"project", unless_empty(service.project)},
      {"state", state_of(service)},
      {"why", unless_empty(service.why)},
      {"member", unless_empty(fleet.name_of(service.member)), members},
      {"target", unless_empty(fleet.name_of(service.target))},
      {"address", unless_empty(address_of(service, fleet).value_or(""))},
      {"kind", std::string{service.native ? "program" : "command"}},
      {"command", service.summary},
      {"moves", service.moves},
      gap_of(service),
      {"view_bytes",
       service.view_bytes < 0 ? Value{} : Value{static_cast<std::uint64_t>(service.view_bytes)}},
      {"restarts", service.restarts, service.restarts == 0 ? "" : std::to_string(service.restarts)},
      gpus_of(service),
      {"pinned", unless_empty(group_pinned ? members : fleet.name_of(service.pinned_to))},
      {"group", unless_empty(service.group)},
      {"checkpoint_ms", service.checkpoint_ms == 0 ? Value{} : Value{service.checkpoint_ms}, ""},
      {"checkpoint_age_s", checkpoint_age_of(service)},
      {"checkpoint_copies", std::uint64_t{service.checkpoint_copies},
       service.checkpoint_ms == 0 ? "" : std::to_string(service.checkpoint_copies)},
      {"lost_state", unless_empty(service.lost_state), lost ? "LOST STATE" : ""}};
  for (Field& field : lockstep_fields(service, fleet)) record.push_back(std::move(field));
  return record;
}

Record explanation_of(const msg::ServiceView& service, const Fleet& fleet) {
  Record record = record_of(service, fleet);
  record.push_back({"scores", scores_of(service.verdicts, fleet)});
  record.push_back({"performance", performance_of(service, fleet)});
  record.push_back({"channels", channels_of(service)});
  return record;
}

Record record_of(const msg::Decision& decision) {
  return {{"serial", decision.serial},
          {"time_ms", decision.wall_ms},
          {"time", local_time(decision.wall_ms, true)},
          {"service", decision.service},
          {"event", decision.event},
          {"text", decision.text}};
}

void drop_stopped(std::vector<msg::ServiceView>& services) {
  std::erase_if(services, [](const auto& one) { return one.state == msg::ServiceState::stopped; });
}

void add_remarks(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet) {
  if (!service.lost_state.empty()) {
    call.console.warn(fmt::format("{} has lost state: {}", service.name, service.lost_state));
  }
  note_proposal(call, service, fleet);
}

void show_services(const Invocation& call, const std::vector<msg::ServiceView>& services,
                   const Fleet& fleet) {
  Records records;
  for (const msg::ServiceView& service : services) records.push_back(record_of(service, fleet));
  const std::vector<std::string> columns = columns_for(records);
  call.show(std::move(records), columns);
  for (const msg::ServiceView& service : services) add_remarks(call, service, fleet);
}

Result<Exit> explain_service(const Invocation& call) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  const auto service =
      view_service(call.client, {.name = call.arguments.operands.front(), .detail = true});
  if (!service) return service.error();
  call.show(explanation_of(*service, *fleet));
  add_remarks(call, *service, *fleet);
  return Exit::success;
}

std::vector<Command> service_use_commands() {
  return {
      {{.name = "services",
        .summary = "List services",
        .options = {{"all", "", "Also those that are undeployed and keep their view"}, json_option},
        .examples = {"mesh services"}},
       list_services},
      call_command(),
      forward_command()};
}

}  // namespace mesh::cli
