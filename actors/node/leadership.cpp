// Starts the leader's actors, and ends with any of them. Its other mail is the witness's.
#include "node/leadership.hpp"

#include <fmt/core.h>

#include "schema/job_book.hpp"
#include "schema/orders.hpp"
#include "schema/plugins.hpp"

namespace mesh {

void Leadership::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::Start>()) {
    context.spawn(local(Role::dispatcher), msg::DispatcherStart{.term = Term{context.self().key}});
    context.spawn(local(Role::scheduler), msg::SchedulerStart{.term = Term{context.self().key}});
    context.spawn(local(Role::advisor), msg::AdvisorStart{.term = Term{context.self().key}});
    for (const Role role : {Role::survey, Role::curator, Role::archivist}) {
      context.spawn(local(role), msg::Start{});
    }
    witness_.start(Term{context.self().key}, context);
  } else if (const auto exited = mail.payload.as<msg::Exited>()) {
    context.exit(
        fmt::format("the {} failed: {}", wire::EnumNameRole(exited->role), exited->failure));
  } else {
    witness_.receive(mail.payload, context);
  }
}

}  // namespace mesh
