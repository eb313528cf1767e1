// A job's stored sum and its further tiles, added up in this process.
#pragma once

#include <cstdint>
#include <optional>

#include "client/blobs.hpp"
#include "client/job.hpp"
#include "images/canvas.hpp"
#include "schema/sums.hpp"

namespace mesh::cli {

/// Its `sum` has one element. Only the job's owner is answered.
Result<msg::JobImage> image_of(Client& client, JobId job);

class TileSum {
 public:
  /// `patience` is for each read of a blob.
  explicit TileSum(Duration patience = whole_blob_patience) : patience_(patience) {}

  /// Reads only the tiles that have come since the last call, unless the stored sum was replaced.
  /// Returns the image as it stood at the start, and fails if there is no picture yet.
  Result<msg::JobImage> catch_up(Client& client, const Job& job);

  const Canvas& canvas() const { return canvas_; }
  /// Whether the last call read all that there was. A job that runs may outpace it.
  bool is_level() const { return level_; }

 private:
  Result<> start_from(Client& client, const msg::ImageSum& sum);
  Result<> add_up(Client& client, const Job& job, const msg::JobImage& image);

  Duration patience_;
  Canvas canvas_;
  /// Of the stored sum that the canvas began as; nothing while the canvas is of no use.
  std::optional<std::uint64_t> serial_;
  /// The items that the canvas accounts for.
  RangeSet added_;
  bool level_ = false;
};

}  // namespace mesh::cli
