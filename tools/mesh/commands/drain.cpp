// `drain`: takes a member out of work, and waits until its items and services have left it.
#include <algorithm>
#include <set>

#include "client/service.hpp"
#include "commands/command.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration drain_pause = 100ms;
constexpr Duration start_patience = 30s;

/// Returns whether it warned.
bool warn_of_quorum(const Fleet& fleet, const Member& leaving, Console& console) {
  std::size_t voters = 0;
  std::size_t staying = 0;
  for (const Member& member : fleet.members) {
    if (!member.voter) continue;
    ++voters;
    if (!member.lost() && member.record.id != leaving.record.id) ++staying;
  }
  if (!leaving.voter || 2 * staying > voters) return false;
  console.warn(
      fmt::format("stopping {} would lose the quorum: it leaves {} of {}, and the fleet halts "
                  "until more return",
                  leaving.record.name, staying, counted(voters, "voter")));
  return true;
}

/// Says once what each thing that holds a member up is.
class Holdups {
 public:
  explicit Holdups(Console& console) : console_(console) {}

  void add(std::string subject, std::string_view text) {
    if (!told_.contains(subject)) console_.note(text);
    present_.insert(std::move(subject));
  }

  /// Ends one look at the member, and returns whether it found any.
  bool end_look() {
    told_ = std::exchange(present_, {});
    return !told_.empty();
  }

 private:
  Console& console_;
  std::set<std::string> told_;
  std::set<std::string> present_;
};

/// The scheduler has a stored view copied off a draining member, where another can take it.
void add_stored_view(const msg::ServiceView& service, const Fleet& fleet, const Member& member,
                     Holdups& holdups) {
  const bool has_taker = std::any_of(fleet.members.begin(), fleet.members.end(), [&](auto& one) {
    return one.reachable() && !one.record.worker && one.record.mode != msg::Mode::draining;
  });
  if (service.checkpoint_holders != std::vector{member.record.id} || !has_taker || member.lost()) {
    return;
  }
  const std::string text = fmt::format("waiting for a copy of the stored view of {}", service.name);
  holdups.add(text, text);
}

void add_service(const Invocation& call, const msg::ServiceView& service,
                 const msg::MemberRecord& member, Holdups& holdups) {
  if (service.state == msg::ServiceState::stopped) return;
  if (!is_on(service, member.id) && service.target != member.id) return;
  std::string why = service.why;
  if (service.pinned_to == member.id ||
      (!service.lockstep.empty() && service.lockstep.front().pinned)) {
    why = fmt::format("it is pinned there, and stays until `{}`",
                      call.command_line("unpin " + service.name));
  }
  const std::string text = fmt::format("waiting for service {} on {}{}{}", service.name,
                                       member.name, why.empty() ? "" : ": ", why);
  holdups.add(text, text);
}

Result<> await_idle(const Invocation& call, const msg::MemberRecord& member) {
  for (Holdups holdups(call.console);; nap(drain_pause)) {
    const auto activity = call.client.ask<msg::Activity>(msg::ActivityQuery{.member = member.id});
    if (!activity) return activity.error();
    const auto services = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
    if (!services) return services.error();
    const auto fleet = read_fleet(call.client);
    if (!fleet) return fleet.error();
    const Member* current = fleet->find(member.id);
    if (current != nullptr && current->record.mode == msg::Mode::open && !call.client.stale()) {
      return failure("{} was uncordoned before it had drained; drain it again", member.name);
    }
    for (const msg::JobActivity& job : activity->jobs) {
      holdups.add(std::to_string(raw(job.job)),
                  fmt::format("waiting for job {} on {}: {} running, {} leased", raw(job.job),
                              member.name, counted(job.running, "item"), job.leased));
    }
    for (const msg::ServiceView& service : services->services) {
      add_service(call, service, member, holdups);
      if (current != nullptr) add_stored_view(service, *fleet, *current, holdups);
    }
    if (!holdups.end_look()) return {};
  }
}

/// A command starts only after its hand-over, and whoever drains expects to find it running.
Result<> await_started(const Invocation& call, MemberId member, const msg::ServiceViews& before) {
  const Instant deadline = now() + start_patience;
  for (const msg::ServiceView& moved : before.services) {
    while (is_on(moved, member) && moved.state == msg::ServiceState::running) {
      const auto found = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{.name = moved.name});
      if (!found && found.error().fault == Fault::unavailable) return found.error();
      if (!found || found->services.empty()) break;
      const msg::ServiceView& service = found->services.front();
      if (service.state == msg::ServiceState::running ||
          service.state >= msg::ServiceState::stopping)
        break;
      if (now() >= deadline) {
        call.console.warn(
            fmt::format("{} has moved, and is not running: {}", moved.name, service.why));
        break;
      }
      nap(drain_pause);
    }
  }
  return {};
}

Result<Exit> drain(const Invocation& call) {
  const auto evict_after_ms = call.arguments.milliseconds("evict-after", 0);
  if (!evict_after_ms) return evict_after_ms.error();
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  const std::string& name = call.arguments.operands.front();
  const auto member = fleet->named(name);
  if (!member) return member.error();
  const auto before = call.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!before) return before.error();
  const auto begun =
      call.client.ask<msg::Done>(msg::SetMode{.name = name,
                                              .mode = msg::Mode::draining,
                                              .evict = call.arguments.has("evict-after"),
                                              .evict_after_ms = *evict_after_ms});
  if (!begun) return begun.error();
  const bool needed = warn_of_quorum(*fleet, *member, call.console);
  if (const auto idle = await_idle(call, member->record); !idle) return idle.error();
  if (const auto started = await_started(call, member->record.id, *before); !started) {
    return started.error();
  }
  const auto ended =
      call.client.ask<msg::Done>(msg::SetMode{.name = name, .mode = msg::Mode::cordoned});
  if (!ended) return ended.error();
  call.confirm(name + " is drained, and cordoned until `mesh uncordon`",
               {{"name", name}, {"state", std::string{"cordoned"}}, {"needed_for_quorum", needed}});
  return Exit::success;
}

}  // namespace

Command drain_command() {
  return {
      {.name = "drain",
       .summary = "Cordon a member, move its services off and wait until nothing runs on it",
       .operands = Operands::one,
       .operand_name = "MEMBER",
       .options = {{"evict-after", "D", "After this long, stop its items and run them elsewhere"},
                   json_option},
       .examples = {"mesh drain m2 --evict-after 10m"}},
      drain};
}

}  // namespace mesh::cli
