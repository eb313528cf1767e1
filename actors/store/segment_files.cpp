// The order of the changes and syncs of segment files.
#include "store/segment_files.hpp"

#include <algorithm>

namespace mesh {

Result<> SegmentFiles::begin(std::uint64_t segment) {
  seal();
  if (auto made = folder_->make(segment); !made) return made;
  if (auto synced = folder_->sync_names(); !synced) return synced;
  // A process that was killed may have made the folder, and not synced its name.
  if (auto synced = folder_->sync_own_name(); !synced) return synced;
  end_ = {.segment = segment};
  kept_bytes_ = 0;
  return {};
}

Result<SegmentPlace> SegmentFiles::append(ByteView bytes) {
  const SegmentPlace start = end_;
  unsynced_ = true;
  if (auto written = folder_->write(start, bytes); !written) return written.error();
  end_.offset += bytes.size();
  return start;
}

Result<> SegmentFiles::sync() {
  if (!std::exchange(unsynced_, false)) return {};
  return folder_->sync(end_.segment);
}

void SegmentFiles::take_back() {
  unsynced_ = false;
  if (current() == 0) return;
  unsettled_.insert(current());
  end_.offset = kept_bytes_;
  const auto taken = kept_bytes_ == 0 ? folder_->remove(current()) : folder_->cut(end_);
  if (!taken || kept_bytes_ == 0) seal();
}

Result<SegmentFiles::Surplus> SegmentFiles::surplus(std::uint64_t segment,
                                                    const std::vector<SegmentStretch>& used) const {
  const auto filled = folder_->filled(segment);
  if (!filled) return filled.error();
  Surplus found;
  // Whoever reads its rows is told that it is missing.
  if (!filled->has_value()) return found;
  found.whole_file = used.empty();
  const std::vector<SegmentStretch>& data = **filled;
  if (found.whole_file || data.empty()) return found;
  const auto consider = [&](std::uint64_t from, std::uint64_t to) {
    from = (from + block_bytes_ - 1) / block_bytes_ * block_bytes_;
    to = to / block_bytes_ * block_bytes_;
    const auto next = std::partition_point(
        data.begin(), data.end(), [&](const SegmentStretch& one) { return one.end() <= from; });
    if (from >= to || next == data.end() || next->offset >= to) return;
    found.blocks.push_back({from, to - from});
  };
  std::uint64_t reached = 0;
  for (const SegmentStretch& stretch : used) {
    consider(reached, stretch.offset);
    reached = std::max(reached, stretch.end());
  }
  consider(reached, data.back().end());
  return found;
}

Result<> SegmentFiles::give_back(std::uint64_t segment, const Surplus& surplus) {
  const bool was_unsettled = unsettled_.contains(segment);
  if (!surplus.any() && !was_unsettled) return {};
  unsettled_.insert(segment);
  if (surplus.whole_file) {
    if (segment == current()) seal();
    if (auto removed = folder_->remove(segment); !removed) return removed;
  }
  for (const SegmentStretch& stretch : surplus.blocks) {
    if (auto punched = folder_->punch(segment, stretch); !punched) return punched;
  }
  if (auto synced = folder_->sync(segment); !synced) return synced;
  if (surplus.whole_file || was_unsettled) {
    if (auto synced = folder_->sync_names(); !synced) return synced;
  }
  unsettled_.erase(segment);
  return {};
}

}  // namespace mesh
