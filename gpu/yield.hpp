// What one launch has yielded, and the runs of results that it makes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "gpu/gatherer.hpp"

namespace mesh::gpu {

/// Its views last until its lane is next started.
struct Yield {
  struct FailedItem {
    std::uint64_t index = 0;
    std::string why;
  };

  /// The launch's first so many items are accounted for. The rest must run again.
  std::uint64_t count = 0;
  /// Of every item, in mode collect.
  std::span<const std::int64_t> values;
  /// These two ascend.
  std::span<const Gatherer::Pair> nonzero;
  std::vector<FailedItem> failed;
  ByteView payloads;
  std::size_t payload_bytes = 0;
  /// The largest launch that is likely to be accounted for whole.
  std::uint64_t most = 0;
};

/// In runs of about 256 KiB at most, for a launch that began at the position `first`. Each
/// payload's offset counts from the start of its run, and its path is left empty.
std::vector<msg::Run> runs_of(const Yield& yield, std::uint64_t first, msg::Keep keep);

}  // namespace mesh::gpu
