// What the commands on services share, and their parts of `explain` and `logs`.
#pragma once

#include <string>

#include "client/service.hpp"
#include "commands/command.hpp"

namespace mesh::cli {

constexpr Option timeout_option{"timeout", "D", "Stop waiting after this long, with exit code 4"};

/// Whether the operand is a name and not a job's id. A name never consists of digits alone.
bool names_a_service(const Invocation& call);

Result<Exit> explain_service(const Invocation& call);
Result<Exit> service_logs(const Invocation& call);

Record record_of(const msg::ServiceView& service, const Fleet& fleet);

/// With the scores, of a service that was read in detail.
Record explanation_of(const msg::ServiceView& service, const Fleet& fleet);
Record record_of(const msg::Decision& decision);

/// Leaves out those that are undeployed and only keep their view.
void drop_stopped(std::vector<msg::ServiceView>& services);

/// Says on stderr that it has lost state, or that a set of members is proposed for it.
void add_remarks(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet);

/// Prints a table or JSON, and the remarks on each service.
void show_services(const Invocation& call, const std::vector<msg::ServiceView>& services,
                   const Fleet& fleet);

/// Waits for what a command has asked of the scheduler, within its --timeout.
class Outcomes {
 public:
  /// The time counts from here.
  static Result<Outcomes> begin(const Invocation& call);

  /// Returns the service once the request has ended, well or not. A wait that lasts is explained.
  Result<msg::ServiceView> await(const msg::ServiceTicket& ticket) const;

  /// For a command that is about one service.
  Result<msg::ServiceView> await_own(const msg::ServiceTickets& tickets) const;

 private:
  Outcomes(const Invocation& call, Duration timeout) : call_(call), timeout_(timeout) {}

  const Invocation& call_;
  Duration timeout_;
  Instant began_ = now();
};

}  // namespace mesh::cli
