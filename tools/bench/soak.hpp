// The soak: a fleet that works for a long time under random kills.
#pragma once

#include <cstdint>

#include "base/time.hpp"
#include "benchmark.hpp"

namespace mesh::bench {

/// Throws if anything is lost. The rows say what was done, and whether each resource stayed flat.
Rows soak(Duration length, std::uint32_t seed);

}  // namespace mesh::bench
