// Finds the fields of a request that name a user.
#include "api/stamping.hpp"

#include "schema/api.hpp"
#include "schema/policy_book.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

template <Message Request>
Payload with_job_stamped(Request request, const Caller& caller, MemberId origin) {
  auto spec = decode<msg::JobSpec>(request.spec);
  // Whoever gets the request refuses a spec that cannot be read.
  if (!spec) return request;
  spec->user = caller.user;
  if (!caller.user.empty()) spec->origin = origin;
  request.spec = encode(*spec).copy();
  return request;
}

}  // namespace

Payload stamped(const Payload& request, const Caller& caller, MemberId origin) {
  if (caller.is_member()) return request;
  if (auto submit = request.as<msg::SubmitJob>()) {
    return with_job_stamped(std::move(*submit), caller, origin);
  }
  if (auto check = request.as<msg::CheckJob>()) {
    return with_job_stamped(std::move(*check), caller, origin);
  }
  if (auto deploy = request.as<msg::DeployServices>()) {
    for (msg::ServiceSpec& service : deploy->services) {
      for (msg::JobSpec& work : service.work) work.user = caller.user;
    }
    return *deploy;
  }
  if (auto invite = request.as<msg::InviteQuery>(); invite && invite->invited_by.empty()) {
    // One that names somebody else is for its rule to judge.
    invite->invited_by = caller.user;
    return *invite;
  }
  Payload signed_request = request;
  dispatch<msg::ApplyPolicy, msg::SetSupply>(request, [&](auto message) {
    message.user = caller.user;
    signed_request = message;
  });
  return signed_request;
}

}  // namespace mesh
