// A simulated disk, which outlives the member that uses it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "store/disk.hpp"

namespace mesh::sim {

class MemoryDisk : public std::enable_shared_from_this<MemoryDisk> {
 public:
  using Value = std::shared_ptr<const Bytes>;
  using Rows = std::map<DiskKey, Value>;

  explicit MemoryDisk(std::uint64_t seed) : random_(seed) {}

  /// For one Store. The disk must be owned by a shared_ptr.
  std::unique_ptr<Disk> mount();

  /// A power cut: a seeded number of the latest unsynced transactions is lost, perhaps all.
  void crash() { crash(random_); }
  void crash(Random& random);

  /// Added to every write, synced or not. Zero ends it.
  void set_slow(Duration extra) { slowness_ = extra; }
  void set_full(bool full) { full_ = full; }

  const Rows& rows() const { return rows_; }
  /// What would be left of a row after the worst power cut; null if nothing.
  Value synced(const DiskKey& key) const;
  std::uint64_t syncs() const { return syncs_; }

 private:
  class Mount;
  /// What a transaction replaced, in order. A null value means that there was no row.
  using Undo = std::vector<std::pair<DiskKey, Value>>;

  void write(const std::vector<DiskChange>& changes, bool sync);

  Random random_;
  /// Each sync takes a seeded time in this range.
  std::pair<Duration, Duration> latency_{100us, 2ms};
  Duration slowness_{};
  bool full_ = false;
  Rows rows_;
  std::vector<Undo> unsynced_;
  std::uint64_t syncs_ = 0;
};

}  // namespace mesh::sim
