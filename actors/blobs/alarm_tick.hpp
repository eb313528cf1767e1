// A timer that says which alarm it is for.
#pragma once

#include <cstdint>

#include "base/time.hpp"
#include "schema/base.hpp"

namespace mesh {

/// A timer may fire a little early, so the time does not tell whether it is the one awaited.
inline msg::Tick tick_for(Instant alarm) {
  return {.serial = static_cast<std::uint64_t>(alarm.time_since_epoch().count())};
}

}  // namespace mesh
