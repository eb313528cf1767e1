// The least that can be done to run a GPU program's items, as the measure of all else.
#pragma once

#include <cstdint>
#include <string>

#include "base/time.hpp"
#include "gpu/card.hpp"

namespace mesh::gpu {

struct BareLoop {
  std::int64_t op = 0;
  std::string setup;
  msg::Segment numbers;
};

/// Launches as large as a quarter of the card's free memory allows, back to back on one stream,
/// with nothing copied back. Setup and a first, warming item are not timed.
Checked<Duration> time_bare_loop(const Card& card, const Module& module, const BareLoop& loop);

}  // namespace mesh::gpu
