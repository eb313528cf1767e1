// A disk that keeps its large values in segment files, once, and the rest in another disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "store/disk.hpp"
#include "store/segment_folder.hpp"

namespace mesh {

struct SegmentSettings {
  /// From this size on, a sync of the segment costs less than SQLite's writing the value twice.
  std::size_t large_value_bytes = 32U << 10U;
  /// A segment of this size takes no further transaction. Removing one takes some milliseconds.
  std::uint64_t segment_bytes = 32U << 20U;
  /// Segments that one round of housekeeping looks at, while writes wait.
  std::size_t swept_at_once = 4;
  /// No room is given back while there are views, so they are dropped once this much is written.
  std::uint64_t max_bytes_under_views = std::uint64_t{4} << 30U;

  /// The unit of holes, and the distance between the samples by which repeats are found.
  constexpr std::size_t block_bytes() const { return large_value_bytes / 8; }
};

/// Its users have the shelves below 64. It touches nothing until it is opened, and removes nothing
/// from `folder` until it has been written to.
std::unique_ptr<Disk> make_segmented_disk(std::unique_ptr<Disk> rows, std::string folder,
                                          const SegmentSettings& settings = {});
std::unique_ptr<Disk> make_segmented_disk(std::unique_ptr<Disk> rows,
                                          std::unique_ptr<SegmentFolder> folder,
                                          const SegmentSettings& settings);

}  // namespace mesh
