// Mesh's own kernel, which picks the values that are not zero out of a launch's. Its answer is
// known, so it also shows whether a card works.
#pragma once

#include <cstdint>
#include <optional>

#include "gpu/card.hpp"

namespace mesh::gpu {

class Gatherer {
 public:
  struct Pair {
    std::int64_t index = 0;
    std::int64_t value = 0;
  };

  /// Loads it, and tries it on the current card. Nothing if the driver compiles no PTX.
  static Checked<std::optional<Gatherer>> probe();

  /// Adds their number to the unsigned at `found`, and writes as many as `pairs` holds.
  Checked<> gather(const Stream& stream, cuda::Address values, std::uint32_t count,
                   cuda::Address found, const DeviceMemory& pairs) const;

 private:
  Checked<> try_out() const;

  Module module_;
  Kernel kernel_;
};

}  // namespace mesh::gpu
