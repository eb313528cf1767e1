// Puts a list of extents in place of each large value, and keeps the books of those in rows too.
//
// A log entry and the rows that applying it leads to hold the same large run of bytes. The later
// ones name the bytes that the entry has put in a segment, so they are written once.
#include "store/segmented_disk.hpp"

#include <algorithm>
#include <climits>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/payload.hpp"
#include "schema/persist.hpp"
#include "store/recent_bytes.hpp"
#include "store/segment_files.hpp"
#include "store/segmented_value.hpp"

namespace mesh {
namespace {

/// Beside a segmented row, under the same key on this much higher a shelf, its extents alone. So an
/// erasure finds what it sets free without reading the rows that it erases.
constexpr std::uint8_t shadow_shelves = 64;
/// Each extent again, by segment, offset and serial: what must stay of a segment.
constexpr std::uint8_t extent_shelf = 128;
/// By segment: it may have bytes that no extent names.
constexpr std::uint8_t unswept_shelf = 129;
constexpr DiskKey segment_head_key{.shelf = 130};

DiskKey shadow_of(DiskKey key) {
  key.shelf = static_cast<std::uint8_t>(key.shelf + shadow_shelves);
  return key;
}

DiskKey extent_key(const msg::SegmentExtent& extent) {
  return {extent_shelf, 0, extent.segment, extent.offset, extent.serial};
}

DiskKey unswept_key(std::uint64_t segment) {
  return {unswept_shelf, 0, segment, 0, 0};
}

/// A shelf and a space as one number, in their order.
unsigned region_of(const DiskKey& key) {
  return static_cast<unsigned>(key.shelf) << 8U | key.space;
}

/// What a transaction becomes for the disk of rows.
struct SegmentedWrite {
  std::vector<DiskChange> changes;
  std::deque<Bytes> values;
  /// The shadows that it has made so far, and the extents that it has dropped, by serial.
  std::map<DiskKey, std::vector<msg::SegmentExtent>> shadows;
  std::set<std::uint64_t> dropped;
  std::set<std::uint64_t> unswept;
  std::uint64_t appended_bytes = 0;

  void put(const DiskKey& key, Bytes value) {
    changes.push_back({.key = key, .value = values.emplace_back(std::move(value))});
  }
  void erase(const DiskKey& first, const DiskKey& last) {
    changes.push_back({.key = first, .erase_through = last});
  }
  void drop(const std::vector<msg::SegmentExtent>& extents) {
    for (const msg::SegmentExtent& extent : extents) {
      if (!dropped.insert(extent.serial).second) continue;
      erase(extent_key(extent), extent_key(extent));
      unswept.insert(extent.segment);
    }
  }
};

class SegmentedDisk final : public Disk {
 public:
  SegmentedDisk(std::unique_ptr<Disk> rows, std::unique_ptr<SegmentFolder> folder,
                const SegmentSettings& settings)
      : rows_(std::move(rows)),
        settings_(settings),
        files_(std::move(folder), settings.block_bytes()),
        recent_(settings.block_bytes()) {}

  Result<> open() override {
    if (auto opened = rows_->open(); !opened) return opened;
    auto loaded = each<msg::SegmentHead>(segment_head_key, segment_head_key,
                                         [&](const msg::SegmentHead& head) { head_ = head; });
    if (!loaded) return loaded;
    serial_ = head_.serial;
    // A crash may have left a tail on the last segment, and the one after it unnamed.
    unswept_ = {head_.segment, head_.segment + 1};
    unswept_.erase(0);
    loaded = rows_->read(live, unswept_key(0), unswept_key(UINT64_MAX),
                         [&](const DiskKey& key, ByteView /*value*/) {
                           unswept_.insert(key.a);
                           return true;
                         });
    for (const std::uint64_t segment : unswept_) files_.distrust(segment);
    return loaded ? find_regions() : loaded;
  }

  Duration latency(bool sync) override { return rows_->latency(sync); }

  Result<> write(const std::vector<DiskChange>& changes, bool sync) override {
    if (broken_) return *broken_;
    auto written = end_doubt();
    if (written) written = transact(changes, sync);
    refused_ = !written;
    may_sweep_ = true;
    if (unswept_.empty()) unswept_.swap(put_off_);
    return written;
  }

  Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                const Visitor& visit) override {
    Result<> whole;
    Bytes value;
    const auto done = rows_->read(view, first, last, [&](const DiskKey& key, ByteView stored) {
      if (!is_segmented(stored)) return visit(key, stored);
      whole = assemble_value(stored, files_.folder(), value);
      return whole && visit(key, value);
    });
    return done ? whole : done;
  }

  Result<> open_view(std::uint64_t view) override {
    if (views_.empty()) bytes_under_views_ = 0;
    auto opened = rows_->open_view(view);
    if (opened) views_.insert(view);
    return opened;
  }

  void close_view(std::uint64_t view) override {
    views_.erase(view);
    rows_->close_view(view);
  }

  bool untidy() const override { return views_too_dear() || rows_->untidy() || sweep_is_due(); }

  void tidy() override {
    if (views_too_dear() || rows_->untidy()) {
      while (!views_.empty()) close_view(*views_.begin());
      rows_->tidy();
    }
    refused_ = false;
    for (std::size_t count = 0; count < settings_.swept_at_once && sweep_is_due(); ++count) {
      const std::uint64_t segment = *unswept_.begin();
      const auto swept = sweep(segment);
      if (swept) {
        swept_.insert(unswept_.extract(segment));
        continue;
      }
      log::debug("{} is not swept: {}", files_.folder().path_of(segment), swept.error().message);
      // The others may give it the room that it lacks.
      put_off_.insert(unswept_.extract(segment));
      if (swept.error().fault != Fault::unavailable) broken_ = swept.error();
    }
  }

 private:
  template <Message Record, class Take>
  Result<> each(const DiskKey& first, const DiskKey& last, const Take& take) {
    bool sound = true;
    auto done = rows_->read(live, first, last, [&](const DiskKey& /*key*/, ByteView value) {
      const auto record = decode<Record>(value);
      if (record) take(*record);
      sound = record.has_value();
      return sound;
    });
    if (done && !sound) return unsound_segment_row(files_.folder());
    return done;
  }

  /// By one look for each.
  Result<> find_regions() {
    const DiskKey last{extent_shelf - 1, UINT8_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    for (unsigned from = region_of(shadow_of({})); from <= region_of(last);) {
      const DiskKey first{static_cast<std::uint8_t>(from >> 8U), static_cast<std::uint8_t>(from)};
      from = UINT_MAX;
      auto done = rows_->read(live, first, last, [&](const DiskKey& key, ByteView /*value*/) {
        regions_.insert(region_of(key));
        from = region_of(key) + 1;
        return false;
      });
      if (!done) return done;
    }
    return {};
  }

  Result<> transact(const std::vector<DiskChange>& changes, bool sync) {
    if (files_.current_bytes() >= settings_.segment_bytes) files_.seal();
    SegmentedWrite write;
    write.changes.reserve(changes.size());
    auto done = translate(changes, write);
    if (done) done = files_.sync();
    if (!done) {
      take_back();
      return done;
    }
    const msg::SegmentHead head{.segment = std::max(head_.segment, files_.current()),
                                .serial = serial_};
    if (head.segment != head_.segment) {
      // Only the segment after the head can be unnamed, and only the head can have a tail.
      sync = true;
      if (head_.segment != 0) write.unswept.insert(head_.segment);
    }
    if (head != head_) write.put(segment_head_key, encode(head).copy());
    for (const std::uint64_t segment : swept_)
      write.erase(unswept_key(segment), unswept_key(segment));
    for (const std::uint64_t segment : write.unswept) write.put(unswept_key(segment), {});
    if (done = rows_->write(write.changes, sync); !done) {
      in_doubt_ = write.appended_bytes > 0;
      return done;
    }
    files_.keep();
    head_ = head;
    swept_.clear();
    unswept_.merge(write.unswept);
    bytes_under_views_ += write.appended_bytes;
    return {};
  }

  Result<> translate(const std::vector<DiskChange>& changes, SegmentedWrite& write) {
    for (const DiskChange& change : changes) {
      auto done = release(shadow_of(change.key),
                          shadow_of(change.erase_through.value_or(change.key)), write);
      if (!done) return done;
      const bool large = change.value.size() >= settings_.large_value_bytes;
      if (change.erase_through || (!large && !is_segmented(change.value))) {
        write.changes.push_back(change);
      } else if (done = put_large(change, write); !done) {
        return done;
      }
    }
    return {};
  }

  /// Drops these shadows and their extents.
  Result<> release(const DiskKey& first, const DiskKey& last, SegmentedWrite& write) {
    const auto region = regions_.lower_bound(region_of(first));
    if (last < first || region == regions_.end() || *region > region_of(last)) return {};
    bool any = false;
    auto done = each<msg::SegmentedValue>(first, last, [&](const msg::SegmentedValue& shadow) {
      write.drop(shadow.extents);
      any = true;
    });
    for (auto made = write.shadows.lower_bound(first);
         made != write.shadows.end() && made->first <= last; made = write.shadows.erase(made)) {
      write.drop(made->second);
      any = true;
    }
    if (any) write.erase(first, last);
    return done;
  }

  Result<> put_large(const DiskChange& change, SegmentedWrite& write) {
    const ByteView value = change.value;
    msg::SegmentedValue stored{.sum = crc32c(value)};
    const auto name = [&](std::size_t at, std::size_t length, const SegmentPlace& place) {
      stored.extents.push_back({.at = at,
                                .length = length,
                                .segment = place.segment,
                                .offset = place.offset,
                                .serial = ++serial_});
      write.put(extent_key(stored.extents.back()), encode(stored.extents.back()).copy());
    };
    for (std::size_t at = 0; at < value.size();) {
      const auto repeat = recent_.find(value, at, files_.folder());
      const ByteView fresh = value.subspan(at, (repeat ? repeat->at : value.size()) - at);
      if (fresh.size() < settings_.large_value_bytes) {
        stored.rest.insert(stored.rest.end(), fresh.begin(), fresh.end());
      } else {
        const auto place = append(fresh);
        if (!place) return place.error();
        name(at, fresh.size(), *place);
        write.appended_bytes += fresh.size();
      }
      if (!repeat) break;
      name(repeat->at, repeat->length, repeat->place);
      at = repeat->at + repeat->length;
    }
    write.put(change.key, segmented_row(stored));
    const DiskKey shadow = shadow_of(change.key);
    write.put(shadow, encode(msg::SegmentedValue{.extents = stored.extents}).copy());
    write.shadows[shadow] = std::move(stored.extents);
    regions_.insert(region_of(shadow));
    return {};
  }

  Result<SegmentPlace> append(ByteView bytes) {
    if (files_.current() == 0) {
      if (auto begun = files_.begin(head_.segment + 1); !begun) return begun.error();
    }
    auto place = files_.append(bytes);
    if (place) recent_.note(*place, bytes);
    return place;
  }

  /// Makes every transaction that has succeeded durable, and every one that has failed void.
  Result<> sync_rows() {
    // It has to change something, or it would not be written.
    const Payload head = msg::SegmentHead{.segment = head_.segment, .serial = ++serial_};
    auto written = rows_->write({{.key = segment_head_key, .value = head.bytes()}}, true);
    if (written) head_.serial = serial_;
    return written;
  }

  /// A transaction that failed at its very end could be found after a crash, until another takes
  /// its place. So its bytes stay until then, and no more are added.
  Result<> end_doubt() {
    if (!in_doubt_) return {};
    if (auto synced = sync_rows(); !synced) return synced;
    in_doubt_ = false;
    take_back();
    return {};
  }

  void take_back() {
    // What cannot be cut off or removed just now is left to a sweep.
    unswept_.insert(files_.current() == 0 ? head_.segment + 1 : files_.current());
    files_.take_back();
    recent_.clear();
  }

  bool views_too_dear() const {
    return !views_.empty() && (refused_ || bytes_under_views_ >= settings_.max_bytes_under_views);
  }

  bool sweep_is_due() const {
    return may_sweep_ && !broken_ && views_.empty() && !unswept_.empty();
  }

  Result<> sweep(std::uint64_t segment) {
    if (auto sure = end_doubt(); !sure) return sure;
    std::vector<SegmentStretch> used;
    auto done = each<msg::SegmentExtent>({extent_shelf, 0, segment, 0, 0},
                                         {extent_shelf, 0, segment, UINT64_MAX, UINT64_MAX},
                                         [&](const msg::SegmentExtent& extent) {
                                           used.push_back({extent.offset, extent.length});
                                         });
    if (!done) return done;
    const auto surplus = files_.surplus(segment, used);
    if (!surplus) return surplus.error();
    // A power cut must not bring back the rows that named these bytes.
    if (surplus->any()) done = sync_rows();
    if (done) done = files_.give_back(segment, *surplus);
    // A hole that may not last must not be taken for a value's zeros.
    if (!done) recent_.clear();
    return done;
  }

  std::unique_ptr<Disk> rows_;
  SegmentSettings settings_;
  SegmentFiles files_;
  RecentBytes recent_;

  /// As its row is.
  msg::SegmentHead head_;
  std::uint64_t serial_ = 0;
  /// Those that may have shadows. Changes in any other need no look.
  std::set<unsigned> regions_;

  std::set<std::uint64_t> unswept_;
  /// Their rows go with the next transaction.
  std::set<std::uint64_t> swept_;
  /// Their sweep has failed, and is tried again after a later write.
  std::set<std::uint64_t> put_off_;
  /// A write has been tried since the start.
  bool may_sweep_ = false;
  bool in_doubt_ = false;
  /// The last write failed, perhaps for the room that views hold.
  bool refused_ = false;
  /// What a sweep has met that does not pass, such as a failed sync. The next write tells it.
  std::optional<Error> broken_;

  std::set<std::uint64_t> views_;
  std::uint64_t bytes_under_views_ = 0;
};

}  // namespace

std::unique_ptr<Disk> make_segmented_disk(std::unique_ptr<Disk> rows, std::string folder,
                                          const SegmentSettings& settings) {
  return make_segmented_disk(std::move(rows), make_segment_folder(std::move(folder)), settings);
}

std::unique_ptr<Disk> make_segmented_disk(std::unique_ptr<Disk> rows,
                                          std::unique_ptr<SegmentFolder> folder,
                                          const SegmentSettings& settings) {
  invariant(settings.block_bytes() >= RecentBytes::sample_bytes, "a block holds a sample");
  return std::make_unique<SegmentedDisk>(std::move(rows), std::move(folder), settings);
}

}  // namespace mesh
