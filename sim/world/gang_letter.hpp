// The start of each message of a simulated program's rank.
#pragma once

#include <cstdint>

namespace mesh::sim {

struct Letter {
  std::uint64_t from = 0;
  std::uint64_t index = 0;
  std::uint64_t chain = 0;
  /// How often its sender had received from any source.
  std::uint64_t choices = 0;
};

}  // namespace mesh::sim
