// The shell's commands that ask one question and show its answer.
#include <algorithm>

#include "shell/session.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Actors = std::vector<msg::ShellActor>;

double seconds_of(std::uint64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e9;
}

Result<Exit> show(const ShellCall& call, const Records& records, const Words& columns) {
  call.session.console().print(call.wants_json() ? to_json(records) : to_table(records, columns));
  return Exit::success;
}

/// Members may have joined since the shell began. If they cannot be read, numbers stand for names.
void refresh_names(Session& session) {
  static_cast<void>(session.learn_members(1s));
}

Value name_or_nothing(const Session& session, MemberId id) {
  return id == MemberId::none ? Value{} : Value{session.name_of(id)};
}

Words names_of(const Session& session, const std::vector<MemberId>& ids) {
  Words names;
  for (const MemberId id : ids) names.push_back(session.name_of(id));
  return names;
}

Record record_of(const msg::ShellActor& actor) {
  return {{"actor", actor.name},
          {"parent", actor.parent.empty() ? Value{} : Value{actor.parent}},
          {"mailbox", actor.mailbox},
          {"handled", actor.handled},
          {"busy_s", seconds_of(actor.busy_ns)}};
}

/// The children of each actor, in the member's order. Those with no parent are under "".
using Families = std::map<std::string, Words>;

Families families_of(const Actors& actors) {
  Families families;
  for (const msg::ShellActor& actor : actors) families[actor.name];
  // A child outlives its parent by a moment.
  for (const msg::ShellActor& actor : actors) {
    families[families.contains(actor.parent) ? actor.parent : ""].push_back(actor.name);
  }
  families[""];
  return families;
}

Records subtrees(const Families& families, const std::string& parent) {
  Records records;
  for (const std::string& child : families.at(parent)) {
    records.push_back({{"actor", child}, {"children", subtrees(families, child)}});
  }
  return records;
}

void draw(const Families& families, const std::string& parent, const std::string& indent,
          Console& console) {
  const Words& children = families.at(parent);
  for (const std::string& child : children) {
    const bool last = &child == &children.back();
    console.print(fmt::format("{}{}{}\n", indent, last ? "└─ " : "├─ ", printable(child)));
    draw(families, child, indent + (last ? "   " : "│  "), console);
  }
}

}  // namespace

Result<Exit> show_tree(const ShellCall& call) {
  const auto found = call.session.ask<msg::ShellActors>(msg::ShellActorsQuery{});
  if (!found) return found.error();
  const Families families = families_of(found->actors);
  if (call.wants_json()) return show(call, subtrees(families, ""), {});
  for (const std::string& root : families.at("")) {
    call.session.console().print(printable(root) + "\n");
    draw(families, root, "", call.session.console());
  }
  return Exit::success;
}

Result<Exit> show_actors(const ShellCall& call) {
  const auto found = call.session.ask<msg::ShellActors>(msg::ShellActorsQuery{});
  if (!found) return found.error();
  Records records;
  for (const msg::ShellActor& actor : found->actors) records.push_back(record_of(actor));
  return show(call, records, {"actor", "mailbox", "handled", "busy_s"});
}

Result<Exit> show_state(const ShellCall& call) {
  const std::string& actor = call.arguments.operands.front();
  const auto state = call.session.ask<msg::ShellState>(msg::ShellInspect{.actor = actor});
  if (!state) return state.error();
  Console& console = call.session.console();
  Words lines;
  for (std::string_view rest = state->text; !rest.empty();) {
    const std::string& line = lines.emplace_back(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  if (call.wants_json()) {
    console.print(to_json(Record{{"actor", actor}, {"state", lines}}));
    return Exit::success;
  }
  for (const std::string& line : lines) console.print(printable(line) + "\n");
  if (lines.empty()) {
    console.note(fmt::format("{0} answers, but has no state to show; try `tail {0}`", actor));
  }
  return Exit::success;
}

Result<Exit> show_links(const ShellCall& call) {
  refresh_names(call.session);
  const auto found = call.session.ask<msg::ShellLinks>(msg::ShellLinksQuery{});
  if (!found) return found.error();
  Records records;
  for (const msg::ShellLink& link : found->links) {
    records.push_back({{"peer", name_or_nothing(call.session, link.peer)},
                       {"address", link.address},
                       {"lane", std::string{link.bulk ? "bulk" : "control"}},
                       {"state", link.state},
                       {"sent_bytes", link.sent_bytes},
                       {"received_bytes", link.received_bytes},
                       {"unsent_bytes", link.unsent_bytes}});
  }
  return show(call, records,
              {"peer", "address", "lane", "state", "sent_bytes", "received_bytes", "unsent_bytes"});
}

Result<Exit> show_raft(const ShellCall& call) {
  Session& session = call.session;
  refresh_names(session);
  const auto raft = session.ask<msg::ShellRaft>(msg::ShellRaftQuery{});
  if (!raft) return raft.error();
  Records followers;
  for (const msg::ShellFollower& one : raft->followers) {
    const Value silence = to_seconds(Duration{one.silent_ns});
    followers.push_back({{"member", session.name_of(one.member)},
                         {"state", one.state},
                         {"durable", one.durable},
                         {"next", one.next},
                         {"busy", one.busy},
                         {"silent_s", one.silent_ns < 0 ? Value{} : silence}});
  }
  const bool led = raft->leader != MemberId::none;
  const Record record{{"role", raft->role},
                      {"term", raw(raft->term)},
                      {"leader", name_or_nothing(session, raft->leader),
                       led ? session.name_of(raft->leader) : "none"},
                      {"voters", names_of(session, raft->voters)},
                      {"standbys", names_of(session, raft->standbys)},
                      {"compacted", raft->base},
                      {"last", raft->last},
                      {"durable", raft->durable},
                      {"commit", raft->commit},
                      {"applied", raft->applied},
                      {"followers", std::move(followers)}};
  session.console().print(call.wants_json() ? to_json(record) : to_sheet(record));
  return Exit::success;
}

Result<Exit> show_leases(const ShellCall& call) {
  refresh_names(call.session);
  const auto found = call.session.ask<msg::ShellLeases>(msg::ShellLeasesQuery{});
  if (!found) return found.error();
  Records records;
  for (const msg::ShellLease& lease : found->leases) {
    records.push_back({{"lease", raw(lease.lease)},
                       {"holder", call.session.name_of(lease.holder)},
                       {"job", raw(lease.job)},
                       {"state", lease.state},
                       {"left", lease.left},
                       {"running", lease.running},
                       {"done", lease.done},
                       {"cut", lease.cut}});
  }
  return show(call, records, {"lease", "holder", "job", "state", "left", "running", "done", "cut"});
}

}  // namespace mesh::cli
