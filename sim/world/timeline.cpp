// The simulator's main loop.
#include "world/timeline.hpp"

#include "base/error.hpp"

namespace mesh::sim {
namespace {

/// Far more than any burst of real work: actors that go on for this long are going in a circle.
constexpr std::uint64_t max_steps_in_an_instant = 2'000'000;

}  // namespace

bool Timeline::run_until(const std::function<bool()>& condition, Duration limit) {
  const Instant end = now() + limit;
  while (!condition()) {
    const std::uint64_t steps_before = steps_;
    while (runtime_->runnable() > 0) {
      runtime_->run_one(order_.below(runtime_->runnable()));
      invariant(++steps_ - steps_before < max_steps_in_an_instant, "time passes");
      while (!interruptions_.empty() && interruptions_.begin()->first <= steps_) {
        interruptions_.extract(interruptions_.begin()).mapped()();
      }
    }
    if (condition()) break;
    const bool event_is_next = !events_.empty() && events_.begin()->first <= end;
    if (runtime_->fire_timer_by(event_is_next ? events_.begin()->first : end)) continue;
    if (!event_is_next) return false;
    events_.extract(events_.begin()).mapped()();
  }
  return true;
}

}  // namespace mesh::sim
