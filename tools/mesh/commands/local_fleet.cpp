// `up` and `down`: a fleet whose members all run on this host, unless --hosts names others.
#include <sched.h>

#include <algorithm>

#include "base/cgroup.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "client/fleet.hpp"
#include "client/from_afar.hpp"
#include "commands/command.hpp"
#include "hosts/command.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

struct LocalFleetSettings {
  /// The fewest that survive the loss of one.
  static constexpr std::int64_t usual_members = 3;
  /// Each is a process with its own database and links to the others.
  static constexpr std::int64_t most_members = 64;
  /// For an election and a few changes of voters, or for running items to be stopped.
  static constexpr Duration limit = 60s;
  static constexpr Duration pause = 10ms;
  /// The token only has to outlast the joins.
  static constexpr Duration token_life = 10min;
};

/// Members count from 1.
Place place_of(const Place& first, std::int64_t member) {
  Place place = first;
  place.autostart = false;
  if (member > 1) place.folder.root += fmt::format("/local/{}", member);
  return place;
}

std::int64_t existing_members(const Place& first) {
  std::int64_t count = 0;
  while (count < LocalFleetSettings::most_members && !is_new(place_of(first, count + 1).folder))
    ++count;
  return count;
}

std::int64_t cpu_share(std::int64_t member, std::int64_t members) {
  cpu_set_t allowed;
  const bool known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  std::int64_t cpus = known ? CPU_COUNT(&allowed) : ::sysconf(_SC_NPROCESSORS_ONLN);
  if (const auto quota = read_cgroup_limits().cpus) {
    cpus = std::min(cpus, static_cast<std::int64_t>(*quota));
  }
  return std::max<std::int64_t>(1, cpus / members + (member <= cpus % members ? 1 : 0));
}

Result<msg::Status> status_of(const Place& place, Console& console) {
  Client client(place, console);
  client.expect_stale();
  return client.ask<msg::Status>(msg::StatusQuery{});
}

/// Whether a member runs there that is not to be replaced, as an automatic one is.
bool is_settled(const Place& place, Console& console) {
  if (!connect_to_member(place.folder)) return false;
  const auto status = status_of(place, console);
  return status && !status->automatic;
}

Result<> start_members(const Invocation& call, Client& first, std::int64_t existing,
                       std::int64_t wanted) {
  std::string token;
  for (std::int64_t member = 1; member <= wanted; ++member) {
    const Place place = place_of(first.place(), member);
    if (is_settled(place, call.console)) continue;
    std::vector<std::string> flags;
    if (wanted != existing) flags = {"--cpus", std::to_string(cpu_share(member, wanted))};
    flags.insert(flags.end(), {"--when-busy", "ignore"});
    const bool fresh = is_new(place.folder);
    if (fresh) {
      flags.insert(flags.end(), {"--name", fmt::format("m{}", member)});
    } else {
      flags.emplace_back("--local");
    }
    const bool joins = fresh && member > 1;
    if (joins && token.empty()) {
      const auto invitation = first.ask<msg::Invitation>(
          msg::InviteQuery{.ttl_ms = to_ms(LocalFleetSettings::token_life)});
      if (!invitation) return invitation.error();
      token = invitation->token;
    }
    if (auto started = start_member(place, flags, joins ? token : ""); !started) return started;
  }
  return {};
}

/// What the fleet still lacks, or nothing.
std::string shortfall(const Fleet& fleet, const std::vector<MemberId>& ours) {
  if (fleet.leader == MemberId::none) return "it has no leader";
  for (const MemberId id : ours) {
    const Member* member = fleet.find(id);
    if (member == nullptr || member->joining() || member->presence != msg::Presence::alive) {
      return fleet.name_of(id) + " is not up";
    }
  }
  const auto voters = std::count_if(fleet.members.begin(), fleet.members.end(),
                                    [](const Member& member) { return member.voter; });
  const auto size = std::ssize(ours);
  const auto seats = std::min<std::ptrdiff_t>(5, size - 1 + size % 2);
  return voters >= seats ? "" : fmt::format("{} of {} voters are seated", voters, seats);
}

Result<> await_fleet(const Invocation& call, Client& first, std::int64_t members) {
  std::vector<MemberId> ours;
  for (std::int64_t member = 1; member <= members; ++member) {
    const auto status = member == 1 ? first.ask<msg::Status>(msg::StatusQuery{})
                                    : status_of(place_of(first.place(), member), call.console);
    if (!status) return status.error();
    ours.push_back(status->member);
  }
  for (const Instant deadline = now() + LocalFleetSettings::limit;;
       nap(LocalFleetSettings::pause)) {
    const auto fleet = read_fleet(first);
    if (!fleet) return fleet.error();
    const std::string lack = first.stale() ? "it has no leader" : shortfall(*fleet, ours);
    if (lack.empty()) return {};
    if (now() < deadline) continue;
    return unavailable("the fleet is not ready after {}: {}; see {}",
                       format_duration(LocalFleetSettings::limit), lack,
                       first.place().folder.log());
  }
}

Error left_to_service(std::string_view verb) {
  return bad_input(
      "this host's member is a system service; use `systemctl {} mesh-node`, or name a folder for "
      "a local fleet with --dir",
      verb);
}

Error left_to_owner(const Place& place, std::string_view command) {
  return failure(
      "{} is another user's state folder; ask its owner to run `mesh {}`, or name a folder of your "
      "own with --dir",
      place.folder.root, command);
}

Result<Exit> up(const Invocation& call) {
  if (hosts::is_meant(call.arguments)) return hosts::up(call);
  const Place place = place_of(call.client.place(), 1);
  if (place.remote) return no_local_fleet(place);
  if (place.service) return left_to_service("start");
  if (place.foreign) return left_to_owner(place, "up");
  const std::string others = place.folder.root + "/local";
  const std::int64_t existing = existing_members(place);
  const bool resumes = existing > 0 && (exists(others) || has_peers(place.folder));
  const auto wanted =
      call.arguments.number("members", resumes ? existing : LocalFleetSettings::usual_members, 1,
                            LocalFleetSettings::most_members);
  if (!wanted) return wanted.error();
  if (*wanted < existing) {
    return bad_input("the fleet in {} has {} local members; leave out -n, or use another --dir",
                     place.folder.root, existing);
  }
  if (const auto made = make_folders(others); !made) return made.error();
  Client first(place, call.console);
  first.expect_stale();
  if (const auto started = start_members(call, first, existing, *wanted); !started) {
    return started.error();
  }
  if (const auto ready = await_fleet(call, first, *wanted); !ready) return ready.error();
  call.confirm(fmt::format("{} up in {}; stop with `{}`",
                           counted(static_cast<std::uint64_t>(*wanted), "member"),
                           place.folder.root, call.command_line("down")),
               {{"dir", place.folder.root}, {"members", *wanted}});
  return Exit::success;
}

/// Asks a member to stop, and says whether it heard. One that is starting cannot hear yet.
bool ask_to_stop(const Place& place, Console& console) {
  if (!connect_to_member(place.folder)) return false;
  Client client(place, console, {.absence = Duration::zero()});
  return static_cast<bool>(client.ask<msg::Done>(msg::StopMember{}));
}

Result<Exit> down(const Invocation& call) {
  if (hosts::is_meant(call.arguments)) return hosts::down(call);
  const Place& first = call.client.place();
  if (first.remote) return no_local_fleet(first);
  if (first.service) return left_to_service("stop");
  if (first.foreign && ::geteuid() != 0) return left_to_owner(first, "down");
  struct Stopping {
    Place place;
    bool asked = false;
  };
  std::vector<Stopping> running;
  for (std::int64_t member = LocalFleetSettings::most_members; member >= 1; --member) {
    Place place = place_of(first, member);
    if (is_held(place.folder)) running.push_back({std::move(place)});
  }
  const std::size_t count = running.size();
  for (const Instant deadline = now() + LocalFleetSettings::limit; !running.empty();
       nap(LocalFleetSettings::pause)) {
    if (now() >= deadline) {
      const StateFolder& folder = running.front().place.folder;
      return failure("the member in {} has not stopped after {}; see {}", folder.root,
                     format_duration(LocalFleetSettings::limit), folder.log());
    }
    for (Stopping& one : running) one.asked = one.asked || ask_to_stop(one.place, call.console);
    std::erase_if(running, [](const Stopping& one) { return !is_held(one.place.folder); });
  }
  call.confirm(
      count == 0 ? "no member runs in " + first.folder.root : "stopped " + counted(count, "member"),
      {{"dir", first.folder.root}, {"stopped", std::uint64_t{count}}});
  return Exit::success;
}

}  // namespace

std::vector<Command> local_fleet_commands() {
  return {
      {{.name = "up",
        .summary = "Start or resume a fleet in the background, here or over ssh",
        .options = hosts::with_up_options(
            {{"members", "N", "How many members (default 3, or as many as before)", 'n'},
             json_option}),
        .examples = {"mesh up -n 3", "mesh up --hosts hosts.txt"}},
       up},
      {{.name = "down",
        .summary = "Stop a fleet, here or over ssh",
        .options = hosts::with_down_options({json_option}),
        .examples = {"mesh down", "mesh down --hosts hosts.txt"}},
       down},
  };
}

}  // namespace mesh::cli
