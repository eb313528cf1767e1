// Virtual time: the actors' steps in a seeded order, and the simulator's own events between them.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/random.hpp"
#include "base/runtime.hpp"

namespace mesh::sim {

class Timeline {
 public:
  using Event = std::function<void()>;

  explicit Timeline(std::uint64_t seed) : order_(seed) {}

  Instant now() const { return runtime_->now(); }
  Runtime& runtime() { return *runtime_; }
  std::uint64_t steps() const { return steps_; }

  /// Happens when no actor has mail.
  void after(Duration delay, Event event) { events_.emplace(now() + delay, std::move(event)); }
  /// Happens between two steps, such as after a write and before its answer.
  void after_steps(std::uint64_t count, Event event) {
    interruptions_.emplace(steps_ + count, std::move(event));
  }

  /// False if the time ran out first.
  bool run_until(const std::function<bool()>& condition, Duration limit);

 private:
  Random order_;
  std::multimap<Instant, Event> events_;
  std::multimap<std::uint64_t, Event> interruptions_;
  std::uint64_t steps_ = 0;
  std::unique_ptr<SteppedRuntime> runtime_ = SteppedRuntime::make();
};

}  // namespace mesh::sim
