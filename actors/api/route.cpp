// The table of requests.
#include "api/route.hpp"

#include <algorithm>

#include "schema/api.hpp"
#include "schema/blob_care.hpp"
#include "schema/clients.hpp"
#include "schema/jobs.hpp"
#include "schema/policy_book.hpp"
#include "schema/services.hpp"
#include "schema/sharing.hpp"
#include "schema/shell.hpp"
#include "schema/sidelines.hpp"
#include "schema/sums.hpp"
#include "schema/terminal.hpp"
#include "schema/usage.hpp"

namespace mesh {
namespace {

constexpr Duration longest_hold = 1s;

template <Message... Kinds>
bool is_sound(const Payload& request) {
  return dispatch<Kinds...>(request, [](const auto& /*message*/) {});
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
    default:
      return Role::none;
  }
}

Result<Routing> route_of(const Payload& request, Role sender) {
  if (is_sound<msg::CallService>(request)) {
    return Routing{Route::call};
  }
  Duration hold{};
  if (dispatch<msg::JobsQuery, msg::ResultsQuery>(
          request, [&](const auto& query) { hold = from_ms(query.wait_ms); })) {
    return Routing{Route::read, std::min(hold, longest_hold)};
  }
  if (is_sound<msg::SubmitJob, msg::CancelJob, msg::RetryJob, msg::HoldJob, msg::ForgetJob,
               msg::SetMode, msg::RemoveMember, msg::DeployServices, msg::UndeployService,
               msg::MoveService, msg::UnpinService, msg::ReformGroup, msg::SteerScheduler,
               msg::ModifyJob, msg::MarkFetched, msg::NotePicture, msg::ApplyPolicy,
               msg::SetSupply>(request)) {
    return Routing{Route::command};
  }
  if (is_sound<msg::ServicesQuery, msg::DecisionsQuery, msg::JobImageQuery, msg::UsageQuery,
               msg::PolicyQuery>(request)) {
    return Routing{Route::read};
  }
  if (is_sound<msg::TerminalRequest>(request)) return Routing{Route::terminal};
  if (is_sound<msg::LoadsQuery>(request)) return Routing{Route::survey};
  if (is_sound<msg::ServiceOutputQuery>(request)) return Routing{Route::service_disk};
  if (is_sound<msg::ClientsQuery, msg::CheckClients>(request)) return Routing{Route::read};
  if (is_sound<msg::RevokeClients>(request)) return Routing{Route::command};
  if (is_sound<msg::AdmitClient>(request)) {
    if (sender == Role::link) return Routing{Route::command};
    return bad_input("a client logs in only with a token; get one from `mesh invite --client`");
  }
  if (is_sound<msg::AdmitMember>(request)) {
    if (sender == Role::link) return Routing{Route::command};
    return bad_input("a member joins only with a token; get one from `mesh invite`");
  }
  if (sender == Role::assembler && is_sound<msg::FoldImage>(request)) {
    return Routing{Route::command};
  }
  if (is_sound<msg::MembersQuery>(request)) return Routing{Route::members};
  if (is_sound<msg::ActivityQuery, msg::QueuesQuery, msg::SidelinesQuery>(request))
    return Routing{Route::dispatcher};
  if (is_sound<msg::Peek, msg::CheckJob>(request)) return Routing{Route::executor};
  if (is_sound<msg::ShellMembersQuery, msg::ShellActorsQuery, msg::ShellInspect,
               msg::ShellLinksQuery, msg::ShellRaftQuery, msg::ShellLeasesQuery, msg::ShellTail,
               msg::ShellTailEnd, msg::ShellTrace>(request)) {
    return Routing{Route::shell};
  }
  if (is_sound<msg::BlobWrite, msg::BlobSecure, msg::BlobRead, msg::BlobUsageQuery>(request)) {
    return Routing{Route::blobs};
  }
  if (is_sound<msg::InviteQuery>(request)) return Routing{Route::link};
  if (is_sound<msg::StatusQuery>(request)) return Routing{Route::status};
  if (is_sound<msg::StopMember>(request)) return Routing{Route::stop};
  return bad_input(
      "this member cannot read the request (kind {:08x}); use a `mesh` of the same version as "
      "its `mesh-node`",
      request.kind());
}

}  // namespace mesh
