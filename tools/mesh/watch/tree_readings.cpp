// A member's supervision tree, as the shell's `actors` lists it.
#include <set>
#include <string_view>

#include "schema/shell.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {
namespace {

struct Subject {
  MemberId id;
  std::string name;
};

Result<Subject> subject_of(const Reading& from, const std::string& name) {
  if (!name.empty()) {
    const auto member = from.fleet.named(name);
    if (!member) return member.error();
    return Subject{member->record.id, name};
  }
  if (const MemberId leader = from.fleet.leader; leader != MemberId::none) {
    return Subject{leader, from.fleet.name_of(leader)};
  }
  // With no leader, the member at hand is the one that can still be looked into.
  const auto status = from.client.ask<msg::Status>(msg::StatusQuery{});
  if (!status) return status.error();
  return Subject{status->member, status->self};
}

}  // namespace

Result<Record> read_tree(const Reading& from, const std::string& member) {
  const auto subject = subject_of(from, member);
  if (!subject) return subject.error();
  const auto found =
      from.client.ask<msg::ShellActors>(msg::ShellActorsQuery{}, {.member = subject->id});
  if (!found) return found.error();

  std::set<std::string_view> names;
  for (const msg::ShellActor& actor : found->actors) names.insert(actor.name);
  Records actors;
  for (const msg::ShellActor& actor : found->actors) {
    // A child outlives its parent by a moment, and is a root for that long.
    actors.push_back({{"name", actor.name},
                      {"parent", names.contains(actor.parent) ? Value{actor.parent} : Value{}},
                      {"mailbox", actor.mailbox},
                      {"handled", actor.handled},
                      {"busy_s", static_cast<double>(actor.busy_ns) / 1e9}});
  }
  return Record{{"member", subject->name}, {"actors", std::move(actors)}};
}

}  // namespace mesh::cli
