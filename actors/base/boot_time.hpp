// The clock that a real member's actors and its workers share.
#pragma once

#include <ctime>

#include "base/time.hpp"

namespace mesh {

/// Not for plain classes, which are told the time.
inline Instant boot_time() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return Instant{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}

}  // namespace mesh
