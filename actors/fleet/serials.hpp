// Numbers for tags and actor keys that no earlier life of the same actor has used.
#pragma once

#include <cstdint>

#include "base/actor.hpp"

namespace mesh {

/// Mail meant for an actor can reach its successor, even in the next process, so serials start
/// from the wall clock. They stay below 2^62 until the year 2500.
class Serials {
 public:
  std::uint64_t next(const Context& context) {
    if (last_ == 0) last_ = context.wall_ms() << bits_per_ms;
    return ++last_;
  }

  MESH_STATE(last_)

 private:
  static constexpr unsigned bits_per_ms = 18;

  std::uint64_t last_ = 0;
};

}  // namespace mesh
