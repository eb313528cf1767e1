// Stays awake for a moment when a descriptor is about to be ready, as it is between calls that
// follow one another. Waking a sleeping CPU costs more than a whole hop of such a call.
#pragma once

#include <poll.h>

#include <cstdint>

#include "base/time.hpp"

namespace mesh {

class EagerWait {
 public:
  /// True if the descriptor became ready. Otherwise the caller sleeps on it as usual. It yields to
  /// any other work, and tries ever more rarely while that or a slow peer makes it miss.
  bool catches(pollfd& wanted);

 private:
  std::uint32_t pause_ = 0;
  std::uint32_t left_to_skip_ = 0;
};

}  // namespace mesh
