// Finds the parts of a value that have lately been written to a segment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "store/segment_folder.hpp"

namespace mesh {

/// It remembers only samples, and compares what they lead to with the file, byte for byte. So it
/// may miss a repeat, which is then written again, but never finds a false one.
class RecentBytes {
 public:
  /// `length` bytes of the value, from `at`, are at `place`.
  struct Repeat {
    std::size_t at = 0;
    std::size_t length = 0;
    SegmentPlace place;
  };

  static constexpr std::size_t sample_bytes = 16;

  /// It samples the start of each block.
  explicit RecentBytes(std::size_t block_bytes) : block_bytes_(block_bytes) {}

  void note(const SegmentPlace& place, ByteView bytes);
  void clear() { samples_.clear(); }

  /// The first repeat that lies wholly at or after `from`.
  std::optional<Repeat> find(ByteView value, std::size_t from, const SegmentFolder& files);

 private:
  struct Sample {
    std::uint64_t print = 0;
    SegmentPlace place;
    /// The bytes that were written together with it.
    SegmentStretch among;
  };

  Repeat extend(ByteView value, std::size_t from, std::size_t at, const Sample& sample,
                const SegmentFolder& files);

  /// The first offset below `end` at which a sample may lie, or else `end`.
  std::size_t next_candidate(ByteView value, std::size_t at, std::size_t end) const;

  std::size_t block_bytes_;
  /// By their prints. All three are empty until there is a large value.
  std::vector<Sample> samples_;
  /// Some more bits of each one's print. Unlike the samples, these fit the nearest cache.
  std::vector<std::uint16_t> tags_;
  Bytes piece_;
};

}  // namespace mesh
