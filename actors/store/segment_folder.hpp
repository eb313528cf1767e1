// What segments need of a file system: numbered files, each call being one step of the kernel's.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace mesh {

struct SegmentPlace {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;
};

struct SegmentStretch {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  std::uint64_t end() const { return offset + length; }
};

/// Errors are as those of a Disk. A change may or may not survive a power cut until it is synced.
class SegmentFolder {
 public:
  SegmentFolder() = default;
  SegmentFolder(const SegmentFolder&) = delete;
  SegmentFolder& operator=(const SegmentFolder&) = delete;
  virtual ~SegmentFolder() = default;

  /// For messages.
  virtual std::string path() const = 0;
  std::string path_of(std::uint64_t segment) const;

  /// An empty file, in place of any with that number; and the folder, if it is missing.
  virtual Result<> make(std::uint64_t segment) = 0;
  /// Only the file that was made last is written or cut. A write that fails may leave a part.
  virtual Result<> write(const SegmentPlace& at, ByteView bytes) = 0;
  virtual Result<> cut(const SegmentPlace& end) = 0;
  /// Makes a hole, which reads as zeros. A file system that has none keeps the bytes.
  virtual Result<> punch(std::uint64_t segment, const SegmentStretch& stretch) = 0;
  /// It may be missing already.
  virtual Result<> remove(std::uint64_t segment) = 0;

  /// A file's bytes, size and holes.
  virtual Result<> sync(std::uint64_t segment) = 0;
  /// Which files there are. The folder may be missing.
  virtual Result<> sync_names() = 0;
  /// That there is a folder.
  virtual Result<> sync_own_name() = 0;

  /// Bytes that are not there are damage.
  virtual Result<> read(const SegmentPlace& from, std::span<std::uint8_t> into) const = 0;
  /// The stretches between a file's holes, in order. Nothing if it is missing.
  using Filled = std::optional<std::vector<SegmentStretch>>;
  virtual Result<Filled> filled(std::uint64_t segment) const = 0;
};

/// It touches nothing until it is asked to.
std::unique_ptr<SegmentFolder> make_segment_folder(std::string path);

}  // namespace mesh
