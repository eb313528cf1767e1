// The commands that show members, invite them and take them out of work.
#include "commands/members.hpp"

#include <algorithm>

#include "client/fleet.hpp"
#include "commands/command.hpp"
#include "commands/member_cards.hpp"
#include "commands/member_load.hpp"
#include "commands/member_sidelines.hpp"
#include "net/client_name.hpp"
#include "schema/blob_care.hpp"
#include "show/policy_record.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration default_token_life = 1h;
/// A change of seats takes a commit or two.
constexpr Duration seats_pause = 20ms;
constexpr int seats_looks = 100;

Result<Exit> invite(const Invocation& call) {
  const auto ttl_ms = call.arguments.milliseconds("ttl", to_ms(default_token_life));
  if (!ttl_ms) return ttl_ms.error();
  if (*ttl_ms == 0) return bad_input("--ttl must be longer than 0; write it like 1h");
  if (auto one = call.arguments.at_most_one_of({"worker", "client"}); !one) return one.error();
  const std::string user = call.arguments.text("client");
  if (const auto sound = check_client_name(user); !sound && call.arguments.has("client")) {
    return in_option("client", sound.error());
  }
  if (call.arguments.has("for") &&
      (!call.arguments.has("worker") || call.arguments.text("for").empty())) {
    return bad_input("--for names the user that a worker speaks for; write `--worker --for USER`");
  }
  const auto invitation =
      call.client.ask<msg::Invitation>(msg::InviteQuery{.ttl_ms = *ttl_ms,
                                                        .worker = call.arguments.has("worker"),
                                                        .client = user,
                                                        .invited_by = call.arguments.text("for")});
  if (!invitation) return invitation.error();
  if (invitation->loopback) {
    call.console.warn(
        fmt::format("this member listens only on loopback ({}), so no other host can join; restart "
                    "it with `mesh-node --listen 0.0.0.0:7421`",
                    invitation->address));
  }
  if (call.wants_json()) {
    call.show(Record{{"token", invitation->token},
                     {"address", invitation->address},
                     {"loopback", invitation->loopback}});
  } else {
    call.console.print(invitation->token + "\n");
  }
  return Exit::success;
}

/// A member whose disk hangs still has a status to show.
const Asking blob_disk_asking{.patience = 2s};

Result<Exit> status(const Invocation& call) {
  auto own = call.client.ask<msg::Status>(msg::StatusQuery{});
  if (!own) return own.error();
  const auto blobs = call.client.ask<msg::BlobUsage>(msg::BlobUsageQuery{}, blob_disk_asking);
  if (blobs && !blobs->trouble.empty()) own->warnings.push_back(blobs->trouble);
  const bool led = !own->leader.empty();
  call.show(Record{{"fleet", own->fleet},
                   {"self", own->self},
                   {"user", own->user},
                   {"address", own->address},
                   {"leader", led ? Value{own->leader} : Value{}, led ? own->leader : "none"},
                   {"role", own->role},
                   {"term", raw(own->term)},
                   {"commit", own->commit},
                   {"last_term", raw(own->last_term)},
                   {"last_index", own->last_index},
                   {"held", own->held},
                   {"unconfirmed", own->unconfirmed},
                   {"blob_bytes", blobs ? Value{blobs->bytes} : Value{}},
                   {"blob_quota_bytes", blobs ? Value{blobs->quota_bytes} : Value{}},
                   {"dir", call.client.place().folder.root},
                   {"pid", own->pid},
                   {"automatic", own->automatic},
                   {"warnings", own->warnings, ""}});
  for (const std::string& warning : own->warnings) call.console.warn(warning);
  return Exit::success;
}

Record record_of(const Member& member, const Fleet& fleet) {
  Records kinds;
  for (const msg::CoreKind& kind : member.host.core_kinds) {
    kinds.push_back({{"name", kind.name},
                     {"cpus", std::uint64_t{kind.cpus}},
                     {"efficiency", std::int64_t{kind.efficiency}}});
  }
  return {{"name", member.record.name},
          {"id", raw(member.record.id)},
          {"state", member.state()},
          {"leader", member.record.id == fleet.leader},
          {"voter", member.voter},
          {"standby", member.standby},
          {"worker", member.record.worker},
          {"cpus", std::uint64_t{member.host.cpus}},
          {"mem_bytes", member.host.mem_bytes},
          {"gpus", std::uint64_t{member.host.gpus.size()}},
          {"no_gpus", member.host.no_gpus},
          {"cuda_version", std::uint64_t{member.host.cuda_version}},
          {"address", member.record.address},
          {"incarnation", member.record.incarnation},
          {"hostname", member.host.hostname},
          {"user", member.host.user},
          {"as_root", member.host.as_root},
          {"no_root_work", member.host.no_root_work},
          {"arch", member.host.arch},
          {"numa_nodes", std::uint64_t{member.host.numa_nodes}},
          {"core_kinds", std::move(kinds)},
          {"labels", member.host.labels},
          {"resources", amount_records(member.host.resources)}};
}

Result<Exit> members(const Invocation& call) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  Records records;
  const msg::Loads loads = read_loads(call.client, *fleet);
  const msg::SidelineViews aside = read_sidelines(call.client, *fleet);
  for (const Member& member : fleet->members) {
    records.push_back(member_record(member, *fleet, loads, aside));
  }
  std::vector<std::string> columns{"name", "state", "leader", "voter"};
  if (std::any_of(fleet->members.begin(), fleet->members.end(),
                  [](const Member& member) { return member.record.worker; })) {
    columns.emplace_back("worker");
  }
  if (!aside.sidelines.empty()) columns.emplace_back("set_aside");
  const std::string cards = cards_table(*fleet, loads);
  columns.insert(columns.end(), {"cpus", "cpu_use"});
  if (!cards.empty()) columns.emplace_back("gpus");
  columns.insert(columns.end(),
                 {"mem_bytes", "mem_free_bytes", "disk_free_bytes", "busy", "address", "labels"});
  call.show(std::move(records), columns);
  if (!call.wants_json()) call.console.print(cards);
  return Exit::success;
}

Result<Exit> set_mode(const Invocation& call, msg::Mode mode, std::string_view meaning) {
  const std::string& name = call.arguments.operands.front();
  const auto done = call.client.ask<msg::Done>(msg::SetMode{.name = name, .mode = mode});
  if (!done) return done.error();
  call.confirm(fmt::format("{} {}", name, meaning),
               {{"name", name}, {"cordoned", mode == msg::Mode::cordoned}});
  return Exit::success;
}

Result<Exit> cordon(const Invocation& call) {
  return set_mode(call, msg::Mode::cordoned, "is cordoned and takes no new work");
}

Result<Exit> uncordon(const Invocation& call) {
  return set_mode(call, msg::Mode::open, "takes work again");
}

/// After a removal the voters pass through an even number, at which the next may be refused.
Result<> await_settled_seats(Client& client) {
  for (int look = 0; look < seats_looks; ++look, nap(seats_pause)) {
    const auto fleet = read_fleet(client);
    if (!fleet) return fleet.error();
    const auto voters = std::count_if(fleet->members.begin(), fleet->members.end(),
                                      [](const Member& member) { return member.voter; });
    if (voters % 2 == 1 || client.stale()) break;
  }
  return {};
}

Result<Exit> remove_member(const Invocation& call) {
  if (const auto settled = await_settled_seats(call.client); !settled) return settled.error();
  const std::string& name = call.arguments.operands.front();
  const auto done = call.client.ask<msg::Done>(msg::RemoveMember{.name = name});
  if (!done) return done.error();
  call.confirm(fmt::format("{} is removed, and its certificate no longer works", name),
               {{"name", name}, {"removed", true}});
  return Exit::success;
}

Syntax over_member(std::string_view name, std::string_view summary, std::string_view example) {
  return {name, summary, Operands::one, "MEMBER", {json_option}, {example}};
}

}  // namespace

Record member_record(const Member& member, const Fleet& fleet, const msg::Loads& loads,
                     const msg::SidelineViews& aside) {
  Record record = record_of(member, fleet);
  for (Field& field : load_fields(member, fleet, loads)) record.push_back(std::move(field));
  record.push_back({"cards", cards_of(member, loads)});
  record.push_back(sidelines_of(member, aside));
  return record;
}

std::vector<Command> member_commands() {
  return {
      {{.name = "invite",
        .summary = "Print a token with which members join, or a client logs in",
        .options = {{"ttl", "D", "How long it serves (default 1h)"},
                    {"worker", "", "Admit members that run work, and never vote, invite or manage"},
                    {"for", "USER", "The only user that those workers speak for (default: you)"},
                    {"client", "USER", "Admit no member, but `mesh login` as this user"},
                    json_option},
        .examples = {"mesh invite --ttl 10m", "mesh invite --client ada"}},
       invite},
      {{.name = "status",
        .summary = "Show this member and its leader",
        .options = {json_option},
        .examples = {"mesh status --json"}},
       status},
      {{.name = "members",
        .summary = "List the fleet's members",
        .options = {json_option},
        .examples = {"mesh members"}},
       members},
      {over_member("cordon", "Give a member no new work", "mesh cordon m2"), cordon},
      {over_member("uncordon", "Give a member work again", "mesh uncordon m2"), uncordon},
      drain_command(),
      {over_member("remove", "Expel a member for good", "mesh remove m2"), remove_member},
  };
}

}  // namespace mesh::cli
