// The tunable numbers of open jobs.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct OpenSettings {
  /// One answer about inputs ends with the part that reaches this.
  std::size_t inputs_page_bytes = std::size_t{256} << 10U;
  /// An idle worker stays this long if nothing needs its room. It outlasts a pause for thought.
  Duration warm_linger = 5min;
  /// How often a member asks the leader whether its idle workers may stay.
  Duration warm_check = 1s;
};

constexpr OpenSettings open_settings;

}  // namespace mesh
