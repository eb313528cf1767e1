// Finds the specs in a request.
#include "api/stamping.hpp"

#include "schema/services.hpp"

namespace mesh {
namespace {

template <Message Request>
Payload with_job_stamped(Request request, const Caller& caller, MemberId self) {
  auto spec = decode<msg::JobSpec>(request.spec);
  // Whoever gets the request refuses a spec that cannot be read.
  if (!spec) return request;
  spec->user = caller.user;
  spec->origin = self;
  request.spec = encode(*spec).copy();
  return request;
}

}  // namespace

Payload stamped(const Payload& request, const Caller& caller, MemberId self) {
  if (caller.is_member()) return request;
  if (auto submit = request.as<msg::SubmitJob>()) {
    return with_job_stamped(std::move(*submit), caller, self);
  }
  if (auto check = request.as<msg::CheckJob>()) {
    return with_job_stamped(std::move(*check), caller, self);
  }
  if (auto deploy = request.as<msg::DeployServices>()) {
    for (msg::ServiceSpec& service : deploy->services) {
      for (msg::JobSpec& work : service.work) work.user = caller.user;
    }
    return *deploy;
  }
  return request;
}

}  // namespace mesh
