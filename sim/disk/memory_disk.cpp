// Keeps rows in a map, and what is needed to undo the transactions that were not synced.
#include "disk/memory_disk.hpp"

namespace mesh::sim {

class MemoryDisk::Mount final : public Disk {
 public:
  explicit Mount(std::shared_ptr<MemoryDisk> disk) : disk_(std::move(disk)) {}

  Result<> open() override {
    disk_->unsynced_.clear();
    return {};
  }

  Duration latency(bool sync) override {
    if (!sync) return disk_->slowness_;
    return disk_->slowness_ + disk_->random_.between(disk_->latency_.first, disk_->latency_.second);
  }

  Result<> write(const std::vector<DiskChange>& changes, bool sync) override {
    if (disk_->full_) return unavailable("the disk is full; check that it has room");
    disk_->write(changes, sync);
    return {};
  }

  Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                const Visitor& visit) override {
    if (view != live && !views_.contains(view)) return unavailable("the view is closed");
    const Rows& rows = view == live ? disk_->rows_ : views_.at(view);
    for (auto row = rows.lower_bound(first); row != rows.end() && row->first <= last; ++row) {
      if (!visit(row->first, *row->second)) break;
    }
    return {};
  }

  Result<> open_view(std::uint64_t view) override {
    views_[view] = disk_->rows_;
    return {};
  }

  void close_view(std::uint64_t view) override { views_.erase(view); }
  bool untidy() const override { return false; }
  void tidy() override {}

 private:
  std::shared_ptr<MemoryDisk> disk_;
  std::map<std::uint64_t, Rows> views_;
};

std::unique_ptr<Disk> MemoryDisk::mount() {
  return std::make_unique<Mount>(shared_from_this());
}

void MemoryDisk::write(const std::vector<DiskChange>& changes, bool sync) {
  Undo& undo = unsynced_.emplace_back();
  for (const DiskChange& change : changes) {
    if (!change.erase_through) {
      Value value = std::make_shared<const Bytes>(to_bytes(change.value));
      undo.emplace_back(change.key, std::exchange(rows_[change.key], std::move(value)));
      continue;
    }
    auto row = rows_.lower_bound(change.key);
    while (row != rows_.end() && row->first <= *change.erase_through) {
      undo.emplace_back(*row);
      row = rows_.erase(row);
    }
  }
  if (!sync) return;
  unsynced_.clear();
  ++syncs_;
}

MemoryDisk::Value MemoryDisk::synced(const DiskKey& key) const {
  for (const Undo& undo : unsynced_) {
    for (const auto& [changed, before] : undo) {
      if (changed == key) return before;
    }
  }
  const auto row = rows_.find(key);
  return row == rows_.end() ? nullptr : row->second;
}

void MemoryDisk::crash(Random& random) {
  const std::uint64_t kept = random.below(unsynced_.size() + 1);
  for (; unsynced_.size() > kept; unsynced_.pop_back()) {
    for (Undo& undo = unsynced_.back(); !undo.empty(); undo.pop_back()) {
      const auto& [key, value] = undo.back();
      if (value) {
        rows_[key] = value;
      } else {
        rows_.erase(key);
      }
    }
  }
  unsynced_.clear();
}

}  // namespace mesh::sim
