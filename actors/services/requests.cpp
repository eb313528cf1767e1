// Clients' commands about services that are there already.
#include "services/edit.hpp"

namespace mesh {
namespace {

Result<> check_idle(const msg::ServiceRecord& service) {
  if (service.wanted != msg::Wanted::running) {
    return failure("{} is undeployed; start it with `mesh deploy`", name_of(service));
  }
  if (service.errand == msg::Errand::none || only_awaits_start(service)) return {};
  return failure("{} is still being {}; see `mesh explain {}`", name_of(service),
                 service.errand == msg::Errand::deploy ? "deployed" : "moved", name_of(service));
}

}  // namespace

Payload carry_out(const msg::UndeployService& command, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(command.name);
  if (found == nullptr) return no_such_service(command.name);
  msg::ServiceRecord& service = edit.service(found->id);
  if (service.move != MoveId::none) {
    edit.put_back({.move = service.move, .why = fmt::format("{} is undeployed", command.name)});
  }
  const bool purge = command.purge || service.wanted == msg::Wanted::purged;
  service.wanted = purge ? msg::Wanted::purged : msg::Wanted::stopped;
  service.pinned_to = MemberId::none;
  const msg::ServiceTickets tickets{.services = {edit.begin_errand(service, msg::Errand::stop)}};
  if (service.instance.empty()) edit.vacate(service.id);
  return tickets;
}

Payload carry_out(const msg::MoveService& command, MemberId member, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(command.name);
  if (found == nullptr) return no_such_service(command.name);
  if (is_rank(*found)) {
    return bad_input(
        "{0} is a lockstep group, whose ranks move together; deploy it with the members that it "
        "should have, or see `mesh group {0}`",
        command.name);
  }
  const bool placed = !found->instance.empty();
  if (command.pin && !placed && found->wanted == msg::Wanted::running) {
    edit.service(found->id).pinned_to = member;
    return msg::ServiceTickets{.services = {{.name = command.name, .ticket = found->ticket}}};
  }
  if (const auto idle = check_idle(*found); !idle) return idle.error();
  if (!placed) {
    return failure("{} is not running anywhere; see `mesh explain {}`", command.name, command.name);
  }
  msg::ServiceRecord& service = edit.service(found->id);
  if (command.pin) service.pinned_to = member;
  const msg::ServiceTickets tickets{.services = {edit.begin_errand(service, msg::Errand::move)}};
  service.errand_member = member;
  return tickets;
}

Payload carry_out(const msg::UnpinService& command, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(command.name);
  if (found == nullptr) return no_such_service(command.name);
  msg::ServiceRecord& service = edit.service(found->id);
  service.pinned_to = MemberId::none;
  service.spec.front().pin = false;
  return msg::Done{};
}

Payload carry_out(const msg::ReformGroup& command, ServiceEdit& edit) {
  if (const auto sound = check_name("group", command.name); !sound) return sound.error();
  auto group = edit.table().group(command.name);
  const msg::ServiceRecord* named = edit.table().find(command.name);
  if (named != nullptr && is_rank(*named)) group = {named};
  if (group.empty()) return bad_input("there is no group {}; see `mesh services`", command.name);
  for (const msg::ServiceRecord* service : group) {
    if (const auto idle = check_idle(*service); !idle) return idle.error();
  }
  msg::ServiceTickets tickets;
  for (const msg::ServiceRecord* service : group) {
    tickets.services.push_back(edit.begin_errand(edit.service(service->id), msg::Errand::reform));
  }
  return tickets;
}

Payload carry_out(const msg::SteerScheduler& command, ServiceEdit& edit) {
  switch (command.steering) {
    case msg::Steering::pause:
    case msg::Steering::resume: {
      const bool paused = edit.scheduler().paused = command.steering == msg::Steering::pause;
      edit.log({}, paused ? "paused" : "resumed", "rebalancing");
      return msg::Done{};
    }
    case msg::Steering::autoreform_on:
    case msg::Steering::autoreform_off: {
      const bool on = edit.scheduler().autoreform =
          command.steering == msg::Steering::autoreform_on;
      edit.log({}, on ? "resumed" : "paused", "autoreform");
      return msg::Done{};
    }
  }
  return bad_input("the scheduler does not know that request; run the same version everywhere");
}

}  // namespace mesh
