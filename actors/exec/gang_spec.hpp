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

/// An item's returned files are a blob beyond this. A rank's may be sooner, since the results of
/// all ranks have to fit into one command.
std::size_t most_inline_file_bytes(const msg::JobSpec& spec);

/// Also refuses a gang's settings in a job that is none.
Result<> check_gang(const msg::JobSpec& spec);

}  // namespace mesh
