// Asks the leader's survey, and words its numbers.
#include "commands/member_load.hpp"

#include <algorithm>
#include <cmath>

namespace mesh::cli {
namespace {

/// The leader has just answered, so this is waited out only if it is lost in between.
constexpr Duration loads_patience = 1s;

}  // namespace

Field known_share(std::string name, double value) {
  if (value < 0) return {std::move(name), {}};
  return {std::move(name), std::round(value * 1000) / 1000, fmt::format("{:.0f}%", value * 100)};
}

Value known_bytes(std::int64_t count) {
  return count < 0 ? Value{} : Value{static_cast<std::uint64_t>(count)};
}

msg::Loads read_loads(Client& client, const Fleet& fleet) {
  if (client.stale() || fleet.leader == MemberId::none) return {};
  auto loads = client.ask<msg::Loads>(msg::LoadsQuery{}, {.patience = loads_patience});
  return loads ? std::move(*loads) : msg::Loads{};
}

Record load_fields(const Member& member, const Fleet& fleet, const msg::Loads& loads) {
  const auto found =
      std::find_if(loads.members.begin(), loads.members.end(),
                   [&](const msg::Load& load) { return load.member == member.record.id; });
  const bool known = found != loads.members.end() && !member.lost();
  const msg::Load load = known ? *found : msg::Load{};
  const auto if_known = [&](Value value) { return known ? std::move(value) : Value{}; };
  Records trips;
  for (const msg::RoundTrip& trip : load.round_trips) {
    trips.push_back({{"member", fleet.name_of(trip.peer())}, {"us", trip.us()}});
  }
  return {known_share("cpu_use", load.cpu_use),
          known_share("cpu_foreign", load.cpu_foreign),
          known_share("cpu_pressure", load.cpu_pressure),
          known_share("mem_pressure", load.mem_pressure),
          known_share("gpu_share", load.gpu_share),
          {"mem_free_bytes", known_bytes(load.mem_free_bytes)},
          {"disk_free_bytes", known_bytes(load.disk_free_bytes)},
          {"busy", if_known(load.busy)},
          {"when_busy", if_known(std::string{wire::EnumNameWhenBusy(load.when_busy)})},
          {"round_trips", if_known(std::move(trips))}};
}

}  // namespace mesh::cli
