// `mesh backup` and `mesh versions`.
#include "commands/upkeep.hpp"

#include <csignal>
#include <set>

#include "base/units.hpp"
#include "client/backup.hpp"
#include "client/fleet.hpp"
#include "schema/versions.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

void warn_of_gaps(const BackupSummary& made, Console& console) {
  if (made.stale) {
    console.warn("there is no leader, so the backup may lack what the fleet committed last");
  }
  if (made.end.missing_blobs > 0) {
    console.warn(fmt::format("the backup lacks {} that no member in reach has",
                             counted(made.end.missing_blobs, "blob")));
  }
  if (!made.unsaved_services.empty()) {
    console.warn(fmt::format(
        "these services have no checkpoint, and would start empty: {}; deploy them with "
        "--checkpoint-every",
        shortened(joined(made.unsaved_services), 400)));
  }
}

Result<Exit> back_up(const Invocation& call) {
  const std::string& path = call.arguments.operands.front();
  if (path.empty() || path == "-") {
    return bad_input("a backup is written to a file; name one, as in `mesh backup fleet.backup`");
  }
  // Both let the command remove its draft.
  const InterruptCatcher catcher;
  std::signal(SIGXFSZ, SIG_IGN);
  const auto made = write_backup(call.client, call.console, path, call.arguments.has("partial"));
  if (!made && interrupted()) return Exit::interrupted;
  if (!made) return made.error();
  call.console.set_progress({});
  warn_of_gaps(*made, call.console);
  call.confirm(
      fmt::format("wrote {}: fleet {} at entry {}, with {}, in {}", path, made->heading.fleet,
                  made->heading.index, counted(made->end.blobs, "blob"), format_size(made->bytes)),
      {{"file", path},
       {"fleet", made->heading.fleet},
       {"commit", made->heading.index},
       {"time_ms", made->heading.wall_ms},
       {"size_bytes", made->bytes},
       {"blobs", made->end.blobs},
       {"missing_blobs", made->end.missing_blobs},
       {"services_without_checkpoint", made->unsaved_services}});
  return Exit::success;
}

Record version_record(const Member& member, bool leads, const Result<msg::MemberVersion>& own) {
  const auto number = [&](std::uint32_t msg::MemberVersion::*field) {
    return own ? Value{std::uint64_t{(*own).*field}} : Value{};
  };
  return {{"name", member.record.name},
          {"state", member.state()},
          {"leader", leads},
          {"voter", member.voter},
          {"version", own ? Value{own->version} : Value{}},
          {"state_format", number(&msg::MemberVersion::state_format)},
          {"oldest_protocol", number(&msg::MemberVersion::oldest_protocol)},
          {"newest_protocol", number(&msg::MemberVersion::newest_protocol)}};
}

Result<Exit> list_versions(const Invocation& call) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  Records records;
  std::set<std::string> versions;
  for (const Member& member : fleet->members) {
    Result<msg::MemberVersion> own = unavailable("it is {}", member.state());
    if (member.reachable()) {
      own = call.client.ask<msg::MemberVersion>(msg::VersionQuery{}, {.member = member.record.id});
    }
    if (own) versions.insert(own->version);
    records.push_back(version_record(member, member.record.id == fleet->leader, own));
  }
  call.show(std::move(records), {"name", "state", "leader", "voter", "version", "state_format"});
  if (versions.size() > 1) {
    call.console.warn(fmt::format(
        "the members run {}; use nothing that is new in a version until all of them run it",
        joined({versions.begin(), versions.end()}, " and ")));
  }
  return Exit::success;
}

}  // namespace

std::vector<Command> upkeep_commands() {
  return {
      {{.name = "backup",
        .summary = "Write the fleet's state and blobs to a file, for `mesh-node --restore`",
        .operands = Operands::one,
        .operand_name = "FILE",
        .options = {{"partial", "", "Leave out blobs that no member in reach has"}, json_option},
        .examples = {"mesh backup fleet.backup"}},
       back_up},
      {{.name = "versions",
        .summary = "List the version of mesh that each member runs",
        .options = {json_option},
        .examples = {"mesh versions"}},
       list_versions},
  };
}

}  // namespace mesh::cli
