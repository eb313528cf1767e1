// The tunable numbers of measuring load, and of the leader's survey of it.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct LoadSettings {
  // The monitor.

  Duration sample_every = 1s;
  /// Several reports may be lost before a load is forgotten.
  Duration report_every = 2s;
  /// A member hears of a leader a moment before that has its survey, so it reports once more.
  Duration report_again = 200ms;
  /// The time in which a smoothed share covers two thirds of a step.
  Duration smoothing = 3s;
  /// Reading every process takes about 10 us each. The pause is this many times its CPU time.
  int walk_pause_factor = 200;
  Duration max_walk_pause = 5s;

  // The owner. These are in cores, since one hog is as real on a large host as on a small one.

  /// With less work than this on its CPUs, a member does not ask whose it is.
  double near_idle_cores = 0.15;
  /// A hog that shares a core with two items gets a third of it.
  double loud_cores = 0.25;
  /// And more by this part of mesh's own work, since the error in what remains grows with that.
  double own_work_error = 0.005;
  /// Of the last `window` samples so many are loud before a member is busy. A burst of two
  /// seconds touches three.
  std::size_t window = 5;
  std::size_t loud_to_begin = 4;
  /// And so many put off the end of the quiet period.
  std::size_t loud_to_go_on = 3;
  /// Longer than a person's pause between two builds.
  Duration quiet_period = 30s;

  // Cards that keep failing.

  /// Long enough for a reset. Each failure doubles it, and a card that has been well for as long as
  /// the longest starts over.
  Duration first_card_pause = 1min;
  Duration max_card_pause = 1h;
  std::size_t max_card_reason_bytes = 512;

  // The survey.

  Duration forget_after = 10s;
  /// Each time the leader looks again at all that it has placed.
  Duration publish_every = 1s;
  std::size_t max_round_trips = 1024;
  std::size_t max_cards = 16;
};

constexpr LoadSettings load_settings;

}  // namespace mesh
