// What a slot of a lane takes.
#include "jobs/lane.hpp"

namespace mesh {

std::vector<std::uint32_t> devices_in(CardSet cards) {
  std::vector<std::uint32_t> devices;
  for (std::uint32_t device = 0; device < max_cards && cards >= card_at(device); ++device) {
    if ((cards & card_at(device)) != 0) devices.push_back(device);
  }
  return devices;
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
