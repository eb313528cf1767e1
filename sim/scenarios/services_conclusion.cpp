// The end of the services: all run again, answer and drain, and then are purged without a trace.
#include <algorithm>

#include "scenarios/services_workload.hpp"

namespace mesh::sim {
namespace {

/// Long enough for a few bans to run out, one after the other.
constexpr Duration time_to_run = 20min;
constexpr Duration time_to_settle = 2min;
constexpr Duration look_again = 500ms;

}  // namespace

void ServicesWorkload::await(const std::function<bool()>& condition, Duration limit,
                             std::string_view otherwise) {
  if (world_.run_until(condition, limit)) return;
  std::string text{otherwise};
  for (const msg::ServiceView& view : views_.services) {
    text +=
        fmt::format("; {} is {} ({})", view.name, wire::EnumNameServiceState(view.state), view.why);
  }
  world_.fail(text + leftover());
}

void ServicesWorkload::await_views(const std::function<bool()>& condition, Duration limit,
                                   std::string_view otherwise) {
  const Instant end = world_.now() + limit;
  while (!world_.failure()) {
    const auto stale = std::make_shared<std::optional<bool>>();
    world_.ask(msg::ServicesQuery{.detail = world_.random().one_in(2)},
               [this, stale](const Payload& answer, bool is_stale) {
                 views_ = answer.as<msg::ServiceViews>().value();
                 *stale = is_stale;
               });
    await([&] { return stale->has_value(); }, time_to_settle, "services cannot be listed");
    if (*stale == false && condition()) return;
    if (world_.now() >= end) await([] { return false; }, 0s, otherwise);
    // A long wait is for a ban to run out, and needs no close watch.
    const Duration waited = limit - (end - world_.now());
    world_.run_until([] { return false; }, std::max(look_again, waited / 8));
  }
}

const msg::ServiceView* ServicesWorkload::view_of(const ServiceOwner& owner) const {
  const auto view = std::find_if(views_.services.begin(), views_.services.end(),
                                 [&](const auto& one) { return one.name == owner.spec().name; });
  return view == views_.services.end() ? nullptr : &*view;
}

bool ServicesWorkload::all_free() const {
  return steerings_unanswered_ == 0 &&
         std::all_of(owners_.begin(), owners_.end(), [](const ServiceOwner& owner) {
           return owner.is_free() && owner.calls_open() == 0;
         });
}

bool ServicesWorkload::runs_if_it_can(ServiceOwner& owner) {
  const msg::ServiceView* view = view_of(owner);
  if (!owner.is_deployed()) owner.deploy_again();
  if (!owner.is_free()) return false;
  if (view == nullptr) return false;
  if (view->state == msg::ServiceState::pending && view->why.empty()) {
    world_.fail(fmt::format("service {} waits, and no reason is given", view->name));
  }
  if (!view->lockstep.empty() && !lockstep_.runs_if_it_can(*view)) return false;
  if (view->state != msg::ServiceState::running && view->pinned_to != MemberId::none) {
    owner.order(msg::UnpinService{.name = view->name});
  }
  if (view->state != msg::ServiceState::running || !owner.is_served(*view)) return false;
  const auto& copies = world_.hosts().at(view->member).copies;
  const auto copy = copies.find(view->homes.back().instance());
  return copy != copies.end() && copy->second->running;
}

void ServicesWorkload::await_running(Duration limit) {
  await_views(
      [this] {
        bool all_run = !checkers_.records.any_move_open();
        for (ServiceOwner& owner : owners_) all_run = runs_if_it_can(owner) && all_run;
        return all_run;
      },
      limit, "not every service runs, with all that was asked of it ended");
}

/// A member's removal may take effect only now, so the group's owner stays at hand.
void ServicesWorkload::await_steps() {
  const std::function<bool()> has_stepped = lockstep_.steps_on();
  if (has_stepped()) return;
  await_views(
      [&] {
        for (ServiceOwner& owner : owners_) runs_if_it_can(owner);
        return has_stepped();
      },
      time_to_run, "a lockstep group takes no steps");
  await_running(time_to_run);
}

/// Each program answers a call, and what the channels hold is consumed.
void ServicesWorkload::check_in_use() {
  world_.services_produce = false;
  for (ServiceOwner& owner : owners_) {
    const std::uint64_t answered = owner.calls_answered();
    for (int tries = 0; owner.is_program() && owner.calls_answered() == answered; ++tries) {
      // A call may be refused, or meet a member that was removed.
      if (tries == 30) return world_.fail("a service that runs answers no call");
      owner.call();
      await([&] { return owner.calls_open() == 0; }, time_to_settle, "a call never ends");
    }
  }
  await([&] { return checkers_.channels.drained(); }, time_to_settle, "a channel does not drain");
}

std::string ServicesWorkload::leftover() const {
  for (const auto& [id, host] : world_.hosts()) {
    if (!host.has_process()) continue;
    if (!host.folders.empty()) {
      return fmt::format("; member {} has folder {}", raw(id), raw(host.folders.begin()->first));
    }
    for (const Census& actor : host.site->census()) {
      const Role role = actor.address.role;
      if (role == Role::service || role == Role::runner || role == Role::view_transfer ||
          role == Role::migration) {
        return fmt::format("; member {} has {} {}", raw(id), wire::EnumNameRole(role),
                           actor.address.key);
      }
    }
  }
  return {};
}

void ServicesWorkload::conclude() {
  if (owners_.empty()) return;
  for (ServiceOwner& owner : owners_) owner.stop_calling();
  lockstep_.stop();
  await([&] { return all_free(); }, time_to_settle, "an order or a call is never answered");
  steer(msg::Steering::resume);
  await_running(time_to_run);
  await_steps();
  check_in_use();
  await([&] { return all_free(); }, time_to_settle, "an order is never answered");
  for (ServiceOwner& owner : owners_) owner.undeploy(true);
  await_views([&] { return views_.services.empty() && leftover().empty(); }, time_to_settle,
              "purged services leave something behind");
}

}  // namespace mesh::sim
