// Seeded stories of a segmented disk, in which the power is cut before and after every change.
#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "base/payload.hpp"
#include "disk/memory_disk.hpp"
#include "disk/memory_segments.hpp"
#include "passing_disk.hpp"
#include "schema/persist.hpp"

namespace mesh::test::power_cut_test {
namespace {

using sim::MemoryDisk;
using sim::MemorySegments;
using Change = MemorySegments::Change;
using Values = std::map<DiskKey, Bytes>;

constexpr SegmentSettings small{.large_value_bytes = 128,
                                .segment_bytes = 1500,
                                .swept_at_once = 2,
                                .max_bytes_under_views = 3000};
constexpr std::uint64_t block = small.block_bytes();
constexpr std::uint64_t seeds = 60;
constexpr int steps = 80;
constexpr DiskKey last_key{.shelf = 63};
constexpr std::uint8_t first_private_shelf = 64;
constexpr std::uint8_t shelf_of_extents = 128;

/// Rows whose writes are somebody else's to carry out.
class RelayedRows final : public PassingDisk {
 public:
  using Write = std::function<Result<>(Disk& rows, const std::vector<DiskChange>&, bool sync)>;

  RelayedRows(std::unique_ptr<Disk> rows, Write relay)
      : PassingDisk(std::move(rows)), relay_(std::move(relay)) {}

  Result<> write(const std::vector<DiskChange>& changes, bool sync) override {
    return relay_(inner(), changes, sync);
  }

 private:
  Write relay_;
};

Result<Values> values_in(Disk& disk, std::uint64_t view = Disk::live) {
  Values values;
  const auto done = disk.read(view, {}, last_key, [&](const DiskKey& key, ByteView value) {
    values[key] = to_bytes(value);
    return true;
  });
  if (!done) return done.error();
  return values;
}

/// What outlasts a process.
struct Media {
  std::shared_ptr<MemoryDisk> rows = std::make_shared<MemoryDisk>(0);
  std::shared_ptr<MemorySegments> segments = std::make_shared<MemorySegments>(block);

  /// Whether every file, and every whole block that takes room, has a byte that an extent names.
  bool wastes_nothing() const {
    std::map<std::uint64_t, std::set<std::uint64_t>> used;
    for (const auto& [key, row] : rows->rows()) {
      if (key.shelf != shelf_of_extents) continue;
      const auto extent = decode<msg::SegmentExtent>(*row).value();
      for (auto at = extent.offset / block; at * block < extent.offset + extent.length; ++at) {
        used[extent.segment].insert(at);
      }
    }
    for (const std::uint64_t segment : segments->names()) {
      if (!used.contains(segment)) return false;
      const SegmentFolder::Filled filled = *segments->mount()->filled(segment);
      for (const SegmentStretch& stretch : filled.value()) {
        for (auto at = stretch.offset / block; at < stretch.end() / block; ++at) {
          if (!used[segment].contains(at)) return false;
        }
      }
    }
    return true;
  }

  bool has_extents() const {
    const auto next = rows->rows().lower_bound({.shelf = first_private_shelf});
    return next != rows->rows().end() && next->first.shelf <= shelf_of_extents;
  }
};

/// A fault that is put into the disks, to show that the stories would find it in the product.
struct Negligence {
  std::optional<Change> skipped_sync;
  bool syncs_rows_only_if_told = false;
};

class Story {
 public:
  explicit Story(std::uint64_t seed, const Negligence& negligence = {})
      : random_(seed), negligence_(negligence) {
    media_.segments->skipped = negligence.skipped_sync;
    media_.segments->permit = [this](Change change) {
      ++changes[change];
      return permit();
    };
  }

  /// The first thing that went wrong, if any.
  std::string play() {
    start();
    for (int step = 0; step < steps && fault_.empty(); ++step) {
      act();
      try_power_cut();
      if (killed_ || random_.one_in(30)) restart();
      check_reads();
    }
    full_ = false;
    calm_ = true;
    disk_->close_view(view_id);
    check_room(*disk_, media_);
    return fault_;
  }

  std::map<Change, std::uint64_t> changes;

 private:
  static constexpr std::uint64_t view_id = 7;

  void expect(bool holds, std::string_view otherwise) {
    if (!holds && fault_.empty()) fault_ = otherwise;
  }

  void act() {
    if (random_.one_in(full_ ? 3 : 12)) full_ = !full_;
    if (random_.one_in(viewed_ ? 3 : 20)) {
      disk_->close_view(view_id);
      viewed_ = viewed_ ? std::nullopt : std::optional{values_};
      if (viewed_) expect(static_cast<bool>(disk_->open_view(view_id)), "no view opens");
    }
    if (disk_->untidy() && random_.one_in(2)) {
      disk_->tidy();
    } else {
      write();
    }
  }

  /// Of noise, of zeros as a hole has, and of what has lately been written.
  Bytes some_value() {
    Bytes value;
    for (auto parts = random_.below(4); parts > 0; --parts) {
      const std::uint64_t length = random_.below(500);
      if (!written_.empty() && random_.one_in(2)) {
        const Bytes& earlier = written_.at(random_.below(written_.size()));
        const ByteView part = ByteView{earlier}.subspan(random_.below(earlier.size() / 2 + 1));
        value.insert(value.end(), part.begin(), part.end());
        continue;
      }
      const bool zeros = random_.one_in(5);
      for (std::uint64_t at = 0; at < length; ++at) {
        value.push_back(zeros ? 0 : static_cast<std::uint8_t>(random_.next()));
      }
    }
    if (written_.size() == 4) written_.pop_front();
    return written_.emplace_back(std::move(value));
  }

  void write() {
    Values after = values_;
    std::deque<Bytes> kept;
    std::vector<DiskChange> transaction;
    for (auto count = 1 + random_.below(3); count > 0; --count) {
      const DiskKey key{.shelf = static_cast<std::uint8_t>(random_.below(2)),
                        .c = random_.below(4)};
      if (random_.one_in(3)) {
        const DiskKey last{.shelf = key.shelf, .c = key.c + random_.below(3)};
        transaction.push_back({.key = key, .erase_through = last});
        after.erase(after.lower_bound(key), after.upper_bound(last));
      } else {
        after[key] = kept.emplace_back(some_value());
        transaction.push_back({.key = key, .value = kept.back()});
      }
    }
    possible_.push_back(after);
    told_to_sync_ = random_.one_in(3);
    const auto done = disk_->write(transaction, told_to_sync_);
    expect(done || killed_ || (full_ && done.error().fault == Fault::unavailable),
           "a write fails for no reason");
    if (done) values_ = after;
    if (done && told_to_sync_) possible_ = {after};
    told_to_sync_ = false;
  }

  Result<> permit() {
    if (calm_) return {};
    if (!killed_) try_power_cut();
    killed_ = killed_ || random_.one_in(60);
    if (killed_) return failure("the process is dead");
    if (full_ && random_.one_in(3)) return unavailable("the disk is full");
    return {};
  }

  Result<> write_rows(Disk& rows, const std::vector<DiskChange>& transaction, bool sync) {
    if (negligence_.syncs_rows_only_if_told) sync = sync && told_to_sync_;
    const bool was_alive = !killed_;
    auto permitted = permit();
    if (permitted) {
      if (sync) doubtful_.clear();
      return rows.write(transaction, sync);
    }
    if (!was_alive) return permitted;
    // It may have failed at its very end, and then a later start can find it.
    doubtful_.push_back(std::make_shared<MemoryDisk>(*media_.rows));
    expect(static_cast<bool>(doubtful_.back()->mount()->write(transaction, sync)), "no copy");
    return permitted;
  }

  std::shared_ptr<MemoryDisk> rows_found() {
    if (doubtful_.empty() || random_.one_in(2)) return media_.rows;
    return doubtful_.at(random_.below(doubtful_.size()));
  }

  void start() {
    auto rows = std::make_unique<RelayedRows>(media_.rows->mount(),
                                              std::bind_front(&Story::write_rows, this));
    disk_ = make_segmented_disk(std::move(rows), media_.segments->mount(), small);
    values_ = recover(*disk_);
    possible_ = {values_};
  }

  void restart() {
    media_.rows = rows_found();
    doubtful_.clear();
    if (random_.one_in(2)) {
      media_.rows->crash(random_);
      media_.segments->crash(random_);
    }
    killed_ = false;
    viewed_.reset();
    start();
  }

  Values recover(Disk& disk) {
    expect(static_cast<bool>(disk.open()), "the disk does not open");
    auto found = values_in(disk);
    if (!found) {
      expect(false, found.error().message);
      return {};
    }
    expect(std::ranges::count(possible_, *found) > 0, "an acknowledged write is lost");
    return std::move(*found);
  }

  /// On a copy, so that the story can go on.
  void try_power_cut() {
    const Media copy{std::make_shared<MemoryDisk>(*rows_found()),
                     std::make_shared<MemorySegments>(*media_.segments)};
    copy.segments->permit = nullptr;
    copy.rows->crash(random_);
    copy.segments->crash(random_);
    const auto disk = make_segmented_disk(copy.rows->mount(), copy.segments->mount(), small);
    recover(*disk);
    check_room(*disk, copy);
  }

  void check_reads() {
    const auto now = values_in(*disk_);
    expect(now && *now == values_, "the rows are not as they were written");
    if (!viewed_) return;
    const auto frozen = values_in(*disk_, view_id);
    expect(frozen ? *frozen == *viewed_ : frozen.error().fault == Fault::unavailable,
           "a view has changed");
  }

  void check_room(Disk& disk, const Media& media) {
    const auto erase_and_tidy = [&](const DiskKey& first) {
      expect(static_cast<bool>(disk.write({{.key = first, .erase_through = last_key}}, false)),
             "an erasure fails");
      while (disk.untidy()) disk.tidy();
    };
    const auto before = values_in(disk);
    // A sweep that was put off waits for a write that finds no other sweep due.
    for (int round = 0; round < 2; ++round) erase_and_tidy(last_key);
    const auto after = values_in(disk);
    expect(before && after && *before == *after, "a sweep has harmed a value");
    expect(media.wastes_nothing(), "room is not given back");
    erase_and_tidy({});
    expect(media.segments->names().empty() && !media.has_extents(), "something outlasts all rows");
  }

  Random random_;
  Negligence negligence_;
  Media media_;
  /// The rows as they would be had a failed transaction been written, until one is synced.
  std::vector<std::shared_ptr<MemoryDisk>> doubtful_;
  std::unique_ptr<Disk> disk_;

  Values values_;
  std::optional<Values> viewed_;
  /// As of the last synced write, and of each that has been tried since.
  std::vector<Values> possible_{Values{}};
  std::deque<Bytes> written_;

  bool told_to_sync_ = false;
  bool full_ = false;
  /// Nothing that the process does reaches the disks any more.
  bool killed_ = false;
  bool calm_ = false;
  std::string fault_;
};

bool is_found(const Negligence& negligence) {
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    if (!Story(seed, negligence).play().empty()) return true;
  }
  return false;
}

TEST_CASE("a power cut at any point loses no acknowledged row, and leaks no room") {
  std::map<Change, std::uint64_t> changes;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    Story story(seed);
    REQUIRE(story.play() == "");
    for (const auto& [change, count] : story.changes) changes[change] += count;
  }
  for (const Change change : {Change::make, Change::cut, Change::punch, Change::remove}) {
    CHECK(changes[change] >= seeds);
  }
}

TEST_CASE("a hole whose sync was refused is not taken for a later value's zeros") {
  Random random(1);
  Bytes whole(32 * block);
  for (std::uint8_t& byte : whole) byte = static_cast<std::uint8_t>(random.next());
  const ByteView half = ByteView{whole}.first(whole.size() / 2);
  Bytes padded = to_bytes(half);
  padded.resize(whole.size());
  const Media media;
  const auto disk = make_segmented_disk(media.rows->mount(), media.segments->mount(), small);
  REQUIRE(disk->open());
  REQUIRE(disk->write({{.key = {.c = 1}, .value = whole}, {.key = {.c = 1}, .value = half}}, true));
  media.segments->permit = [](Change change) -> Result<> {
    if (change == Change::sync) return unavailable("there are no descriptors left");
    return {};
  };
  while (disk->untidy()) disk->tidy();
  media.segments->permit = nullptr;
  REQUIRE(disk->write({{.key = {.c = 1}, .value = padded}}, true));
  media.segments->crash(random);
  const auto left = values_in(*disk);
  REQUIRE(left);
  CHECK((left->at({.c = 1}) == padded));
}

TEST_CASE("the power cuts find each sort of sync that is left out") {
  CHECK(is_found({.skipped_sync = Change::sync}));
  CHECK(is_found({.skipped_sync = Change::sync_names}));
  CHECK(is_found({.skipped_sync = Change::sync_own_name}));
  CHECK(is_found({.syncs_rows_only_if_told = true}));
}

}  // namespace
}  // namespace mesh::test::power_cut_test
