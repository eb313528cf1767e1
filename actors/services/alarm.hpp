// One timer for an actor that works out, after each message, when it next has something to do.
#pragma once

#include "base/actor.hpp"

namespace mesh {

class Alarm {
 public:
  /// A Tick comes no later than `when`.
  void set(Instant when, Context& context) {
    if (due_ <= context.now()) due_ = Instant::max();
    if (when >= due_) return;
    due_ = when;
    context.after(when - context.now(), msg::Tick{.serial = ++serial_});
  }

  /// Call with each Tick, so that a timer that is a little early is set again.
  void rang(const msg::Tick& tick) {
    if (tick.serial == serial_) due_ = Instant::max();
  }

  MESH_STATE(due_, serial_)

 private:
  Instant due_ = Instant::max();
  std::uint64_t serial_ = 0;
};

}  // namespace mesh
