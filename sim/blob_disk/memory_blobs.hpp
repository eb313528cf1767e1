// A member's blob files in memory, for the real blob disk actor to work on.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "base/actor.hpp"
#include "blobs/blob_limits.hpp"

namespace mesh::sim {

/// Outlives a member. Blobs and partial copies survive a crash.
struct MemoryBlobs {
  /// By hash. A blob's path is `path_prefix` and its hash.
  std::map<std::string, Bytes> blobs;
  /// By path: the files that BlobAdopt may name.
  std::map<std::string, Bytes> spool;
  std::map<std::string, Bytes> drafts;
  /// While it is set, every write fails.
  bool full = false;
  /// What the disk says is free. `full` comes with no warning, as when somebody else fills it.
  std::uint64_t free_bytes = std::uint64_t{1} << 40U;
  /// For the member's next start.
  BlobLimits limits;

  static constexpr std::string_view path_prefix = "blobs/";

  /// The blob with that path, or null.
  const Bytes* file_at(std::string_view path) const;
};

/// The class for Role::blob_disk.
std::unique_ptr<Actor> make_blob_disk(std::shared_ptr<MemoryBlobs> disk);

}  // namespace mesh::sim
