// A simulated folder of segments, which outlives the member that uses it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/random.hpp"
#include "store/segmented_disk.hpp"

namespace mesh::sim {

/// With these, values of a few hundred bytes take every path that a real member's largest do.
inline constexpr SegmentSettings tiny_segments{
    .large_value_bytes = 128, .segment_bytes = 4096, .max_bytes_under_views = 16384};

class MemorySegments : public std::enable_shared_from_this<MemorySegments> {
 public:
  enum class Change : std::uint8_t {
    make,
    write,
    cut,
    punch,
    remove,
    sync,
    sync_names,
    sync_own_name
  };

  explicit MemorySegments(std::uint64_t block_bytes) : block_bytes_(block_bytes) {}

  /// It must be owned by a shared_ptr.
  std::unique_ptr<SegmentFolder> mount();

  /// A power cut. The folder's name, and each file's name, size and block, stay as they are or go
  /// back to what was synced. An unsynced end may also be cut anywhere, or hold noise.
  void crash(Random& random);

  std::set<std::uint64_t> names() const;

  /// Asked before each change, which it may refuse. A refused write leaves its first half.
  std::function<Result<>(Change)> permit;
  /// A sort of sync that succeeds and does nothing, for a test of a test.
  std::optional<Change> skipped;

 private:
  class Mount;
  struct Content {
    Bytes bytes;
    /// By block.
    std::set<std::uint64_t> holes;

    bool operator==(const Content&) const = default;
  };
  struct File {
    Content now;
    Content synced;
  };
  /// From a segment to the serial of its file.
  using Names = std::map<std::uint64_t, std::uint64_t>;

  void resize(Content& content, std::uint64_t size) const;
  Content torn(const File& file, Random& random) const;
  void drop_unnamed_files();

  std::uint64_t block_bytes_;
  std::map<std::uint64_t, File> files_;
  std::uint64_t last_serial_ = 0;
  Names names_;
  Names synced_names_;
  bool exists_ = false;
  bool own_name_synced_ = false;
};

}  // namespace mesh::sim
