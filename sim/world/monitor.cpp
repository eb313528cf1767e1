// Turns what runs on a host into a noisy load.
#include "world/monitor.hpp"

#include <algorithm>

#include "schema/cards.hpp"

namespace mesh::sim {
namespace {

constexpr Duration period = 2s;
/// A member has round trips only for those that it talks to, which are few in any fleet.
constexpr std::size_t most_connections = 16;

}  // namespace

void Monitor::receive(const Envelope& mail, Context& context) {
  if (!world_.measures_load) return;
  const auto view = mail.payload.as<msg::FleetView>();
  const auto tick = mail.payload.as<msg::Tick>();
  const bool is_due = mail.payload.is<msg::Start>() || (tick && tick->serial != 0);
  const bool has_new_leader = view && std::exchange(leader_, view->leader) != view->leader;
  if (is_due) context.after(period, msg::Tick{.serial = 1});
  const auto failed = mail.payload.as<msg::CardFailed>();
  if (failed) health_.fail(failed->device, failed->why, context.now());
  if (is_due || has_new_leader || failed || is_busy() != said_busy_) report(context);
}

bool Monitor::is_busy() const {
  return host_.owner_present && host_.when_busy != msg::WhenBusy::ignore;
}

void Monitor::report(Context& context) {
  said_busy_ = is_busy();
  if (leader_ == MemberId::none) return;
  const double noise = host_.noise * (static_cast<double>(world_.random().below(201)) / 100 - 1);
  const double use = std::clamp(host_.demand() + noise, 0.0, 1.0);
  msg::Load load{.member = host_.id(),
                 .cpu_use = use,
                 .cpu_foreign = std::clamp(host_.foreign_demand() + noise, 0.0, use),
                 .cpu_pressure = std::clamp(host_.demand() - 1, 0.0, 1.0),
                 .mem_pressure = 0,
                 .mem_free_bytes = 1LL << 33U,
                 .disk_free_bytes = host_.blobs->full ? 0 : 1LL << 40U,
                 .busy = said_busy_,
                 .when_busy = host_.when_busy};
  for (std::uint32_t device = 0; device < host_.record.host.front().gpus.size(); ++device) {
    load.gpus.push_back({.foreign = host_.foreign_cards.contains(device)});
  }
  health_.recover(context.now());
  health_.mark(load.gpus);
  for (const auto& [id, other] : world_.hosts()) {
    if (load.round_trips.size() == most_connections) break;
    if (id != host_.id()) load.round_trips.emplace_back(id, 200 + world_.random().below(200));
  }
  context.send(remote(leader_, Role::survey), load);
}

}  // namespace mesh::sim
