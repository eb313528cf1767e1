// Which children a member has, and which of them must start again together.
#include "node/supervisor.hpp"

#include <array>

#include "base/error.hpp"
#include "base/log.hpp"
#include "consensus/outdated.hpp"
#include "schema/leases.hpp"
#include "schema/orders.hpp"
#include "schema/replay.hpp"
#include "services/settings.hpp"
#include "store/damage.hpp"

namespace mesh {
namespace {

/// Each starts after those that it speaks to first.
constexpr std::array children{
    Role::store,       Role::blob_disk, Role::service_disk, Role::monitor,     Role::link,
    Role::reader,      Role::blobs,     Role::collector,    Role::parcel_disk, Role::courier,
    Role::executor,    Role::desk,      Role::replica,      Role::roster,      Role::reconciler,
    Role::switchboard, Role::terminal,  Role::easel,        Role::assembler,   Role::shell,
    Role::logger,      Role::porter,    Role::gateway};

/// The second keeps something of the first in mind, which a fresh start would make untrue.
constexpr std::array<std::pair<Role, Role>, 17> dependents{{
    {Role::store, Role::replica},
    {Role::store, Role::reader},
    {Role::blob_disk, Role::blobs},
    {Role::blobs, Role::executor},
    {Role::blobs, Role::courier},
    {Role::courier, Role::executor},
    // The one knows whose the scratch folders are, and the other removes them all when it starts.
    {Role::courier, Role::parcel_disk},
    {Role::parcel_disk, Role::courier},
    {Role::link, Role::roster},
    {Role::desk, Role::gateway},
    {Role::switchboard, Role::gateway},
    {Role::link, Role::porter},
    {Role::desk, Role::porter},
    {Role::switchboard, Role::porter},
    {Role::roster, Role::replica},
    {Role::replica, Role::roster},
    // The ids of leases are unique only within one dispatcher, so the next needs a new term.
    {Role::leadership, Role::replica},
}};

constexpr std::uint64_t parking_timer = 1;
constexpr std::uint64_t hand_over_timer = 2;

}  // namespace

void Supervisor::receive(const Envelope& mail, Context& context) {
  dispatch<msg::NodeStart, msg::Leadership, msg::Exited, msg::StopMember, msg::Done, msg::Tick>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void Supervisor::on(msg::NodeStart start, Context& context) {
  start_ = std::move(start);
  start_missing(context);
}

Payload Supervisor::first_message(Role role) {
  const auto& self = start_.roster.front().self;
  const std::uint64_t session = self.front().incarnation << session_start_bits | ++starts_;
  switch (role) {
    case Role::replica:
      return msg::ReplicaStart{.found = start_.found, .seed = start_.seed + starts_};
    case Role::roster:
      return start_.roster.front();
    case Role::desk:
      return start_.desk.front();
    case Role::executor:
      return msg::ExecutorStart{.session = session, .self = self};
    case Role::reconciler:
      return msg::ReconcilerStart{.session = session, .self = self};
    case Role::logger:
      return msg::LoggerStart{.session = session};
    case Role::switchboard:
      return msg::SwitchboardStart{.session = session};
    default:
      return msg::Start{};
  }
}

void Supervisor::start_missing(Context& context) {
  for (const Role role : children) {
    if (running_.insert(role).second) context.spawn(local(role), first_message(role));
  }
}

void Supervisor::on(const msg::Leadership& leadership, Context& context) {
  const bool leads = leadership.ready && !ending_ && !stopping_.contains(Role::replica);
  if (leads && leadership.term == leading_) return;
  stop_leading(context);
  if (!leads) return;
  leading_ = leadership.term;
  context.spawn(local(Role::leadership, raw(leading_)), msg::Start{});
}

void Supervisor::stop_leading(Context& context) {
  if (leading_ != Term::none) context.stop(local(Role::leadership, raw(leading_)));
  leading_ = Term::none;
}

void Supervisor::on(const msg::Exited& exited, Context& context) {
  if (ending_ || (exited.role == Role::leadership && Term{exited.key} != leading_)) return;
  if (parking_) {
    hand_over(context);
    return;
  }
  const bool keeps_state = exited.role == Role::store || exited.role == Role::replica;
  if (keeps_state && (tells_of_damage(exited.failure) || asks_for_upgrade(exited.failure))) {
    context.exit(exited.failure);
    return;
  }
  running_.erase(exited.role);
  if (stopping_.erase(exited.role) == 0) {
    const char* name = wire::EnumNameRole(exited.role);
    std::erase_if(failures_,
                  [&](Instant at) { return at < context.now() - settings_.restart_window; });
    failures_.push_back(context.now());
    if (failures_.size() > settings_.restart_budget) {
      context.exit(fmt::format("its {} keeps failing: {}", name, exited.failure));
      return;
    }
    log::error("the {} has failed, and starts again: {}", name, exited.failure);
    stop_with_dependents(exited.role, context);
  }
  if (stopping_.empty()) start_missing(context);
}

void Supervisor::stop_with_dependents(Role failed, Context& context) {
  std::vector<Role> affected{failed};
  while (!affected.empty()) {
    const Role role = affected.back();
    affected.pop_back();
    if (role == Role::replica) stop_leading(context);
    for (const auto& [needed, dependent] : dependents) {
      if (needed != role || !running_.contains(dependent) || !stopping_.insert(dependent).second) {
        continue;
      }
      context.stop(local(dependent));
      affected.push_back(dependent);
    }
  }
}

void Supervisor::on(const msg::StopMember& /*stop*/, Context& context) {
  if (std::exchange(parking_, true)) return;
  if (!stopping_.empty()) {
    hand_over(context);
    return;
  }
  context.send(local(Role::reconciler), msg::StopMember{});
  context.after(settings_.parking_wait, msg::Tick{.serial = parking_timer});
}

void Supervisor::on(const msg::Done& /*done*/, Context& context) {
  if (context.sender().role == Role::reconciler) {
    hand_over(context);
  } else if (ending_) {
    context.exit();
  }
}

void Supervisor::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == hand_over_timer) {
    context.exit();
  } else if (!ending_) {
    log::warning("stopping before every service has stored its view");
    hand_over(context);
  }
}

void Supervisor::hand_over(Context& context) {
  if (std::exchange(ending_, true)) return;
  context.send(local(Role::replica), msg::HandOver{});
  context.after(settings_.hand_over_wait, msg::Tick{.serial = hand_over_timer});
}

}  // namespace mesh
