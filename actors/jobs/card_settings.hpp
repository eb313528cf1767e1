// The tunable numbers of jobs on GPUs.
#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct CardSettings {
  /// A card finishes a core's tail at once, so a steal only has to outweigh its round trips.
  Duration worth_stealing = 20ms;
  /// A card may need a billion items for one lease, which doubling would take long to reach.
  std::uint64_t lease_growth = 8;
  /// More than any card runs at once.
  std::uint64_t max_width = std::uint64_t{1} << 24U;
  /// Until the member's load, which says that the card is set aside, has reached the leader.
  Duration held_off_bad_device = 5s;
};

constexpr CardSettings card_settings;

}  // namespace mesh
