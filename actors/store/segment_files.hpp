// Numbered files that only grow at their end, and give back the room of unused bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "store/segment_folder.hpp"

namespace mesh {

/// Errors are as those of a Disk. The folder is made with the first file.
class SegmentFiles {
 public:
  /// What a segment has beyond the bytes that are used.
  struct Surplus {
    bool whole_file = false;
    std::vector<SegmentStretch> blocks;

    bool any() const { return whole_file || !blocks.empty(); }
  };

  SegmentFiles(std::unique_ptr<SegmentFolder> folder, std::uint64_t block_bytes)
      : folder_(std::move(folder)), block_bytes_(block_bytes) {}

  const SegmentFolder& folder() const { return *folder_; }

  /// The one that takes appends, or 0.
  std::uint64_t current() const { return end_.segment; }
  std::uint64_t current_bytes() const { return end_.offset; }

  /// Makes an empty segment the current one, in place of any with its number. Its name is durable.
  Result<> begin(std::uint64_t segment);
  /// The current segment takes no more.
  void seal() { end_ = {}; }

  Result<SegmentPlace> append(ByteView bytes);
  /// Makes all appends durable.
  Result<> sync();
  /// What has been appended so far is named by rows, and stays.
  void keep() { kept_bytes_ = end_.offset; }
  /// Cuts off what has been appended since. A segment that is left with nothing is removed.
  void take_back();

  /// An earlier process may have given back room of this segment, and not synced that.
  void distrust(std::uint64_t segment) { unsettled_.insert(segment); }
  /// `used` ascends by offset.
  Result<Surplus> surplus(std::uint64_t segment, const std::vector<SegmentStretch>& used) const;
  /// No power cut brings back that room, or any that the segment has lost before.
  Result<> give_back(std::uint64_t segment, const Surplus& surplus);

 private:
  std::unique_ptr<SegmentFolder> folder_;
  std::uint64_t block_bytes_;
  SegmentPlace end_;
  std::uint64_t kept_bytes_ = 0;
  bool unsynced_ = false;
  /// A removal, a cut or a hole of these may not be synced.
  std::set<std::uint64_t> unsettled_;
};

}  // namespace mesh
