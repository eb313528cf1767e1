// Counts Collatz steps, on the CPU and on a GPU alike.
#pragma once

#include <mesh/gpu.h>

namespace collatz {

constexpr long long never_ends = -1;
constexpr long long outgrew_128_bits = -2;

/// The steps that take `start` to 1, or one of the two negative values above.
MESH_SHARED inline long long steps_of(unsigned long long start) {
  // On the way down a number may climb to about its square.
  using Wide = __uint128_t;
  if (start == 0) return never_ends;
  long long steps = 0;
  for (Wide number = start; number != 1; ++steps) {
    if (number >= ~Wide{0} / 3) return outgrew_128_bits;
    number = number % 2 == 0 ? number / 2 : 3 * number + 1;
  }
  return steps;
}

}  // namespace collatz
