// When the PMI parts of a rank's actor send again what has not been answered.
#pragma once

#include <algorithm>

#include "base/actor.hpp"
#include "gangs/pmi_wire.hpp"

namespace mesh {

/// One timer serves all its owner's waits, and none is set once the owner has stopped waiting.
class PmiRepeats {
 public:
  static constexpr std::uint64_t port_serial = 20;
  static constexpr std::uint64_t hub_serial = 21;

  void start(std::uint64_t serial, Context& context) {
    pause_ = PmiLimits::first_repeat;
    due_ = context.now() + pause_;
    if (!armed_) arm(serial, context);
  }

  /// Says whether to repeat now.
  bool on_tick(std::uint64_t serial, bool waits, Context& context) {
    armed_ = false;
    if (!waits) return false;
    const bool is_due = context.now() >= due_;
    if (is_due) {
      pause_ = std::min(2 * pause_, PmiLimits::slowest_repeat);
      due_ = context.now() + pause_;
    }
    arm(serial, context);
    return is_due;
  }

  MESH_STATE(pause_, due_, armed_)

 private:
  void arm(std::uint64_t serial, Context& context) {
    armed_ = true;
    context.after(due_ - context.now(), msg::Tick{.serial = serial});
  }

  Duration pause_{};
  Instant due_{};
  bool armed_ = false;
};

}  // namespace mesh
