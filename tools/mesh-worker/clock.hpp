// The clock of an item's deadlines, which stands still while the host is suspended.
#pragma once

#include "base/time.hpp"

namespace mesh::worker {

inline Instant now() {
  return std::chrono::steady_clock::now();
}

}  // namespace mesh::worker
