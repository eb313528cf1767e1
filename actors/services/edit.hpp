// One command's changes to the table of services, with the steps that several commands share.
#pragma once

#include <deque>
#include <set>

#include "consensus/machine.hpp"
#include "services/table.hpp"

namespace mesh {

namespace service_rows {

inline msg::Key key(msg::Space space, std::uint64_t id) {
  return {space, id, 0, 0};
}

}  // namespace service_rows

class ServiceEdit {
 public:
  ServiceEdit(ServiceTable& table, std::deque<msg::Decision>& decisions, Applying& applying)
      : table_(table), decisions_(decisions), applying_(applying) {}

  const ServiceTable& table() const { return table_; }
  std::uint64_t wall_ms() const { return applying_.wall_ms; }

  // Each makes the record if there is none, and counts it as changed.
  msg::SchedulerRecord& scheduler();
  msg::ServiceRecord& service(ServiceId id);
  msg::MoveRecord& move(MoveId id);
  msg::ChannelRecord& channel(ChannelId id);
  void erase(ChannelId id);

  std::uint64_t new_id() { return ++scheduler().last_id; }
  void log(const std::string& service, std::string event, std::string text);

  /// Ends the one that is open, if any, as overtaken. Returns the new ticket.
  msg::ServiceTicket begin_errand(msg::ServiceRecord& service, msg::Errand errand);
  static void end_errand(msg::ServiceRecord& service, std::string failure);

  static void seat(msg::ServiceRecord& service, msg::Instance instance);
  /// Takes its instance away, and does what was waiting for that, or for the last of a lockstep
  /// group's. It may erase records.
  void vacate(ServiceId id);
  void hand_over(MoveId id, const std::string& why);
  void put_back(const msg::EndMove& ending);

  /// Writes the rows, and says what has changed.
  msg::ServiceNews finish();

 private:
  /// No instance of it is left.
  void conclude(ServiceId id);

  // In lockstep_records.cpp.
  /// Gives a service that has no instance as many ranks as its spec asks for.
  void reshape(msg::ServiceRecord& head);
  void end_epoch(msg::ServiceRecord& head);
  void mirror(const msg::ServiceRecord& head);

  ServiceTable& table_;
  std::deque<msg::Decision>& decisions_;
  Applying& applying_;
  bool scheduler_changed_ = false;
  std::set<ServiceId> services_;
  std::set<MoveId> moves_;
  std::set<ChannelId> channels_;
};

// Clients' commands, in requests.cpp and deploy.cpp. Each returns its answer.
Payload carry_out(const msg::DeployServices& command, ServiceEdit& edit);
Payload carry_out(const msg::UndeployService& command, ServiceEdit& edit);
Payload carry_out(const msg::MoveService& command, MemberId member, ServiceEdit& edit);
Payload carry_out(const msg::UnpinService& command, ServiceEdit& edit);
Payload carry_out(const msg::ReformGroup& command, ServiceEdit& edit);
Payload carry_out(const msg::SteerScheduler& command, ServiceEdit& edit);

/// The command inside a msg::Decide, in decisions.cpp.
void carry_out_decision(const Payload& decision, ServiceEdit& edit);

// In lockstep_decisions.cpp.

/// False if it is none about a lockstep group.
bool carry_out_lockstep_decision(const Payload& decision, ServiceEdit& edit);
/// For a rank that has that instance. The others' then have to go too.
void release_rank(const msg::ReleaseService& command, ServiceEdit& edit);
/// A deploy that has failed goes back to the content that ran before, and forgets its members.
void end_lockstep_errand(msg::ServiceRecord& head, std::string failure);

}  // namespace mesh
