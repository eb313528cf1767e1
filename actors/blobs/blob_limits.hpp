// What a member's owner may set about its blobs.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mesh {

struct BlobLimits {
  /// By default, half of what the blobs take and the disk has free.
  std::optional<std::uint64_t> quota_bytes;
  /// How long a blob that nothing names stays after its last use: longer than it takes a client
  /// from its first upload to its submit.
  Duration grace = 10min;
};

}  // namespace mesh
