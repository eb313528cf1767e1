// Numbers from the system's secure source, for what faces the outside world. Plain actors use
// base/random.hpp.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>

#include "base/error.hpp"

namespace mesh {

/// Never zero.
inline std::uint64_t random_number() {
  std::uint64_t number = 0;
  while (number == 0) {
    invariant(::getrandom(&number, sizeof number, 0) >= 0 || errno == EINTR,
              "the kernel has getrandom");
  }
  return number;
}

}  // namespace mesh
