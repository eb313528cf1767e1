// The table of requests: where each goes, and who may make it. Whatever is not listed is refused.
#include "api/route.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "api/special_rules.hpp"
#include "schema/api.hpp"
#include "schema/backup.hpp"
#include "schema/blob_care.hpp"
#include "schema/clients.hpp"
#include "schema/events.hpp"
#include "schema/gang_book.hpp"
#include "schema/gang_streams.hpp"
#include "schema/jobs.hpp"
#include "schema/metrics.hpp"
#include "schema/policy_book.hpp"
#include "schema/services.hpp"
#include "schema/sharing.hpp"
#include "schema/shell.hpp"
#include "schema/sidelines.hpp"
#include "schema/sums.hpp"
#include "schema/terminal.hpp"
#include "schema/usage.hpp"
#include "schema/versions.hpp"
#include "schema/watch.hpp"

namespace mesh {
namespace {

constexpr Duration longest_hold = 1s;

struct Entry {
  Kind kind;
  Route route;
  bool (*is_sound)(const Payload& request);
  std::function<Result<>(const Payload& request, const Authority& authority)> rule;
};

Error unreadable(const Payload& request) {
  return bad_input(
      "this member cannot read the request (kind {:08x}); use a `mesh` of the same version as "
      "its `mesh-node`",
      request.kind());
}

template <Message T>
bool is_sound(const Payload& request) {
  return request.as<T>().has_value();
}

template <Message T, class Rule>
Entry judged_by(Route route, Rule rule) {
  return {kind_of<T>, route, is_sound<T>,
          [rule](const Payload& request, const Authority& authority) -> Result<> {
            const std::optional<T> message = request.as<T>();
            if (!message) return unreadable(request);
            return rule(*message, authority);
          }};
}

template <Message T>
Entry for_anyone(Route route) {
  return {kind_of<T>, route, is_sound<T>,
          [](const Payload& /*request*/, const Authority& /*authority*/) { return Result<>{}; }};
}

template <Message T>
Entry for_administrators(Route route, std::string_view deed) {
  return {kind_of<T>, route, is_sound<T>,
          [deed](const Payload& /*request*/, const Authority& authority) {
            return authority.administers(deed);
          }};
}

template <Message T>
Entry for_backup(Route route) {
  return judged_by<T>(route, [](const T& /*one*/, const Authority& by) { return may_back_up(by); });
}

template <Message T>
Entry for_job_owner(Route route) {
  return judged_by<T>(
      route, [](const T& one, const Authority& by) { return by.has(Right::own, one.job); });
}

template <Message T>
Entry for_job_managers(Route route) {
  return judged_by<T>(
      route, [](const T& one, const Authority& by) { return by.has(Right::manage, one.job); });
}

template <Message T>
Entry for_service_managers(Route route) {
  return judged_by<T>(
      route, [](const T& one, const Authority& by) { return by.has(Right::manage, one.name); });
}

std::vector<Entry> requests() {
  constexpr std::string_view use_shell = "use the shell";
  return {
      // Jobs. The desk redacts the answers about others' jobs.
      for_anyone<msg::SubmitJob>(Route::command),
      for_anyone<msg::JobsQuery>(Route::read),
      for_anyone<msg::JobPageQuery>(Route::read),
      for_anyone<msg::JobTotalsQuery>(Route::read),
      for_anyone<msg::JobTimelineQuery>(Route::read),
      for_anyone<msg::MembersWorkQuery>(Route::read),
      for_anyone<msg::GangQuery>(Route::read),
      for_job_managers<msg::CancelJob>(Route::command),
      for_job_managers<msg::HoldJob>(Route::command),
      for_job_managers<msg::ModifyJob>(Route::command),
      for_job_managers<msg::ForgetJob>(Route::command),
      judged_by<msg::AddItems>(Route::command, may_add),
      judged_by<msg::InputsQuery>(Route::read, may_read_inputs),
      for_job_owner<msg::RetryJob>(Route::command),
      for_job_owner<msg::MarkFetched>(Route::command),
      for_job_owner<msg::NotePicture>(Route::command),
      for_job_owner<msg::FoldImage>(Route::command),
      for_job_owner<msg::ResultsQuery>(Route::read),
      for_job_owner<msg::JobImageQuery>(Route::read),
      for_job_owner<msg::Peek>(Route::executor),
      for_job_owner<msg::GangOutputQuery>(Route::read),
      for_job_owner<msg::FollowGang>(Route::read),
      for_job_owner<msg::FeedGang>(Route::read),
      for_job_owner<msg::SignalGang>(Route::command),
      judged_by<msg::CheckJob>(Route::executor, may_check),
      // The worker that has the terminal refuses other users.
      for_anyone<msg::TerminalRequest>(Route::terminal),

      // Services. Each service itself refuses the calls of other users.
      judged_by<msg::DeployServices>(Route::command, may_deploy),
      judged_by<msg::ReformGroup>(Route::command, may_reform),
      for_service_managers<msg::UndeployService>(Route::command),
      for_service_managers<msg::MoveService>(Route::command),
      for_service_managers<msg::UnpinService>(Route::command),
      for_anyone<msg::ServicesQuery>(Route::read),
      for_anyone<msg::DecisionsQuery>(Route::read),
      for_anyone<msg::CallService>(Route::call),
      judged_by<msg::ServiceOutputQuery>(Route::service_disk, may_read_output),
      for_administrators<msg::SteerScheduler>(Route::command, "steer the scheduler"),

      // Blobs.
      for_anyone<msg::BlobWrite>(Route::blobs),
      for_anyone<msg::BlobSecure>(Route::blobs),
      for_anyone<msg::BlobUsageQuery>(Route::blobs),
      judged_by<msg::BlobRead>(Route::blobs, may_read_blob),

      // Backups.
      for_backup<msg::ReadBackup>(Route::store),
      for_backup<msg::CloseBackup>(Route::store),
      for_backup<msg::HoldBlobs>(Route::blob_disk),
      for_backup<msg::BlobPull>(Route::blob_disk),

      // The policy.
      judged_by<msg::ApplyPolicy>(Route::command, may_apply),
      for_administrators<msg::SetSupply>(Route::command, "change the amount of a resource"),
      for_anyone<msg::PolicyQuery>(Route::read),
      for_anyone<msg::UsageQuery>(Route::read),
      for_anyone<msg::QueuesQuery>(Route::dispatcher),

      // Members.
      for_anyone<msg::StatusQuery>(Route::status),
      for_anyone<msg::MembersQuery>(Route::members),
      for_anyone<msg::VersionQuery>(Route::shell),
      for_anyone<msg::EventsQuery>(Route::read),
      for_anyone<msg::LoadsQuery>(Route::survey),
      for_anyone<msg::SidelinesQuery>(Route::dispatcher),
      for_anyone<msg::ActivityQuery>(Route::dispatcher),
      judged_by<msg::InviteQuery>(Route::link, may_invite),
      for_administrators<msg::AdmitMember>(Route::command, "admit a member"),
      for_administrators<msg::SetMode>(Route::command, "manage members"),
      for_administrators<msg::RemoveMember>(Route::command, "manage members"),
      for_administrators<msg::StopMember>(Route::stop, "stop a member"),

      // Clients with a certificate.
      for_administrators<msg::AdmitClient>(Route::command, "admit a client"),
      for_administrators<msg::CheckClients>(Route::read, "check certificates"),
      for_administrators<msg::RevokeClients>(Route::command, "revoke certificates"),
      for_administrators<msg::ClientsQuery>(Route::read, "list certificates"),

      // Metrics.
      for_anyone<msg::CommitLatencyQuery>(Route::read),
      for_anyone<msg::MailboxesQuery>(Route::shell),

      // The shell.
      for_administrators<msg::ShellMembersQuery>(Route::shell, use_shell),
      for_administrators<msg::ShellActorsQuery>(Route::shell, use_shell),
      for_administrators<msg::ShellInspect>(Route::shell, use_shell),
      for_administrators<msg::ShellLinksQuery>(Route::shell, use_shell),
      for_administrators<msg::ShellRaftQuery>(Route::shell, use_shell),
      for_administrators<msg::ShellLeasesQuery>(Route::shell, use_shell),
      for_administrators<msg::ShellTail>(Route::shell, use_shell),
      for_administrators<msg::ShellTailEnd>(Route::shell, use_shell),
      for_administrators<msg::ShellTrace>(Route::shell, use_shell),
  };
}

const Entry* entry_for(Kind kind) {
  static const std::vector<Entry> table = requests();
  const auto found = std::find_if(table.begin(), table.end(),
                                  [&](const Entry& entry) { return entry.kind == kind; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

Role role_of(Route route) {
  switch (route) {
    case Route::members:
      return Role::roster;
    case Route::dispatcher:
      return Role::dispatcher;
    case Route::survey:
      return Role::survey;
    case Route::executor:
      return Role::executor;
    case Route::shell:
      return Role::shell;
    case Route::service_disk:
      return Role::service_disk;
    case Route::store:
      return Role::store;
    case Route::blob_disk:
      return Role::blob_disk;
    default:
      return Role::none;
  }
}

Result<Routing> route_of(const Payload& request, Role sender) {
  const Entry* entry = entry_for(request.kind());
  if (entry == nullptr || !entry->is_sound(request) ||
      (request.is<msg::FoldImage>() && sender != Role::assembler)) {
    return unreadable(request);
  }
  if (request.is<msg::AdmitClient>() && sender != Role::link) {
    return bad_input("a client logs in only with a token; get one from `mesh invite --client`");
  }
  if (request.is<msg::AdmitMember>() && sender != Role::link) {
    return bad_input("a member joins only with a token; get one from `mesh invite`");
  }
  Duration hold{};
  dispatch<msg::JobsQuery, msg::ResultsQuery, msg::GangOutputQuery>(
      request, [&](const auto& query) { hold = from_ms(query.wait_ms); });
  return Routing{entry->route, std::min(hold, longest_hold)};
}

bool is_request(Kind kind) {
  return entry_for(kind) != nullptr;
}

Result<> authorise(const Payload& request, const Authority& authority) {
  if (authority.caller().is_member()) return {};
  const Entry* entry = entry_for(request.kind());
  return entry == nullptr ? unreadable(request) : entry->rule(request, authority);
}

}  // namespace mesh
