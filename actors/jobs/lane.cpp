// What a slot of a lane takes.
#include "jobs/lane.hpp"

#include <algorithm>

namespace mesh {

std::vector<std::uint32_t> devices_in(CardSet cards) {
  std::vector<std::uint32_t> devices;
  for (std::uint32_t device = 0; device < max_cards && cards >= card_at(device); ++device) {
    if ((cards & card_at(device)) != 0) devices.push_back(device);
  }
  return devices;
}

Needs least_needs(const Demand& demand) {
  Needs needs = needs_of(demand.has_kernels ? Resources{} : demand.slot, demand.resources);
  needs.gpu_millis = demand.cards.millis;
  if (demand.has_kernels) {
    needs.gpu_millis =
        demand.archs.empty() ? whole_card : std::min(demand.cards.millis, whole_card);
  }
  return needs;
}

Resources slot_on(const Demand& demand, bool kernel, const msg::MemberRecord& member,
                  CardSet cards) {
  Resources slot = kernel ? Resources{} : demand.slot;
  for (const std::uint32_t device : devices_in(cards)) {
    const bool known = !member.host.empty() && device < member.host.front().gpus.size();
    const std::uint32_t millis =
        known && !kernel ? demand.cards.millis_on(member.host.front().gpus[device]) : 0;
    slot.cards[device] = millis > 0 ? millis : whole_card;
  }
  return slot;
}

}  // namespace mesh
