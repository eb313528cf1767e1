// What a gang's description may say, and what follows from it.
#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "schema/work.hpp"

namespace mesh {

constexpr std::uint32_t max_ranks = 1024;

/// Whether a lost rank starts again alone, while the others go on.
inline bool replays(const msg::JobSpec& spec) {
  return !spec.programs.empty() && !spec.no_replay;
}

/// Also refuses a gang's settings in a job that is none.
Result<> check_gang(const msg::JobSpec& spec);

}  // namespace mesh
