// Follows a service until the scheduler has dealt with a ticket.
#include <set>

#include "base/units.hpp"
#include "commands/services.hpp"

namespace mesh::cli {
namespace {

/// A service passes through several states on an ordinary start, and those need no word.
constexpr Duration silent_wait = 300ms;

}  // namespace

Result<Outcomes> Outcomes::begin(const Invocation& call) {
  const auto timeout_ms = call.arguments.milliseconds("timeout", to_ms(forever));
  if (!timeout_ms) return timeout_ms.error();
  return Outcomes(call, from_ms(*timeout_ms));
}

Result<msg::ServiceView> Outcomes::await(const msg::ServiceTicket& ticket) const {
  const Instant asked_at = now();
  std::set<msg::ServiceState> told;
  for (Backoff backoff;; backoff.pause()) {
    auto service =
        view_service(call_.client, {.name = ticket.name}, {.outwait_stale_refusal = true});
    if (!service || service->outcome_ticket >= ticket.ticket) return service;
    if (now() - began_ >= timeout_) {
      return Error{.fault = Fault::timed_out,
                   .message = fmt::format("after {}, {}; the fleet goes on trying, see `{}`",
                                          format_duration(timeout_), standing_of(*service),
                                          call_.command_line("explain " + ticket.name))};
    }
    if (now() - asked_at >= silent_wait && !service->why.empty() &&
        told.insert(service->state).second) {
      call_.console.note(standing_of(*service));
    }
  }
}

Result<msg::ServiceView> Outcomes::await_own(const msg::ServiceTickets& tickets) const {
  const std::string& name = call_.arguments.operands.front();
  for (const msg::ServiceTicket& ticket : tickets.services) {
    if (ticket.name == name) return await(ticket);
  }
  return await({.name = name});
}

}  // namespace mesh::cli
