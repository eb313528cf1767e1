// A folder of numbered files that only grow at their end, and give back the room of unused bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

struct SegmentPlace {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;
};

struct SegmentStretch {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// Errors are as those of a Disk. The folder is made with the first file.
class SegmentFiles {
 public:
  explicit SegmentFiles(std::string folder) : folder_(std::move(folder)) {}

  std::string path(std::uint64_t segment) const;

  /// The one that takes appends, or 0.
  std::uint64_t current() const { return file_ ? end_.segment : 0; }
  std::uint64_t current_bytes() const { return end_.offset; }

  /// Makes an empty segment the current one, in place of any with its number. Its name is durable.
  Result<> begin(std::uint64_t segment);
  /// The current segment takes no more.
  void seal() { file_.reset(); }

  Result<SegmentPlace> append(ByteView bytes);
  /// Makes all appends durable.
  Result<> sync();
  /// What has been appended so far is named by rows, and stays.
  void keep() { kept_bytes_ = end_.offset; }
  /// Cuts off what has been appended since. A segment that is left with nothing is removed.
  void take_back();

  /// Bytes that are not there are damage.
  Result<> read(const SegmentPlace& from, std::span<std::uint8_t> into) const;

  bool is_gone(std::uint64_t segment) const;
  /// The whole blocks that take up room outside `used`, which ascends by offset.
  Result<std::vector<SegmentStretch>> idle_blocks(std::uint64_t segment,
                                                  const std::vector<SegmentStretch>& used) const;
  /// Both are durable. A file system that has no holes keeps the blocks.
  Result<> punch(std::uint64_t segment, const std::vector<SegmentStretch>& blocks) const;
  Result<> remove(std::uint64_t segment);

 private:
  void uncache_older_bytes() const;

  std::string folder_;
  Descriptor file_;
  SegmentPlace end_;
  std::uint64_t kept_bytes_ = 0;
  bool unsynced_ = false;
};

}  // namespace mesh
