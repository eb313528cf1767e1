// The tunable numbers of plugins.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct PluginSettings {
  /// To fetch a plugin, load it and set it up. New jobs wait for that.
  Duration start_allowance = 10s;
  /// After a failure. It doubles with each one in a row.
  Duration first_rest = 1s;
  Duration longest_rest = 60s;
  /// Loads always change, and each look at them has every line judged again.
  Duration load_period = 10s;
  /// With no lines, processes are kept for so long in case more come.
  Duration linger = 60s;
  /// Hearings that need no plugin's answer end at once, and this keeps a step short.
  std::size_t hearings_in_a_step = 16;
  /// Of a rejection's reason, which is kept for each line and member.
  std::size_t reason_bytes = 200;
  /// Of why a plugin failed.
  std::size_t trouble_bytes = 1024;

  constexpr Duration rest_after(unsigned failures) const {
    return std::min(first_rest * (1 << (std::clamp(failures, 1U, 16U) - 1)), longest_rest);
  }
};

constexpr PluginSettings plugin_settings;

}  // namespace mesh
