// Polls for a bounded time, and backs off when that does not pay.
#include "base/eager_wait.hpp"

#include <sched.h>

#include <algorithm>

#include "base/boot_time.hpp"

namespace mesh {
namespace {

/// A call across members on a fast network, and back.
constexpr Duration window = 400us;
/// In waits. One miss in so many costs nothing that shows.
constexpr std::uint32_t longest_pause = 1024;

}  // namespace

bool EagerWait::catches(pollfd& wanted) {
  if (left_to_skip_ > 0) {
    --left_to_skip_;
    return false;
  }
  for (const Instant end = boot_time() + window; boot_time() < end; ::sched_yield()) {
    if (::poll(&wanted, 1, 0) <= 0) continue;
    pause_ -= std::min(pause_, pause_ / 16 + 1);
    return true;
  }
  left_to_skip_ = pause_ = std::min(2 * pause_ + 1, longest_pause);
  return false;
}

}  // namespace mesh
