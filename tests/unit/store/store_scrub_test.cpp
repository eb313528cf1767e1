// What a store reads after its start, and what it does about damage there.
#include <set>

#include "disk/memory_disk.hpp"
#include "passing_disk.hpp"
#include "store/shelves.hpp"
#include "store/store.hpp"
#include "support/stage.hpp"

namespace mesh::test::store_scrub_test {

/// What a disk has been asked for, and the row that it cannot read.
struct Surface {
  std::vector<DiskKey> seen;
  std::size_t reads = 0;
  std::optional<DiskKey> bad;
  Error trouble = failure("state.db is damaged: a row does not match its checksum");
};

class WatchedDisk final : public PassingDisk {
 public:
  WatchedDisk(std::unique_ptr<Disk> rows, Surface& surface)
      : PassingDisk(std::move(rows)), surface_(surface) {}

  Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                const Visitor& visit) override {
    ++surface_.reads;
    bool sound = true;
    auto done = inner().read(view, first, last, [&](const DiskKey& key, ByteView value) {
      sound = key != surface_.bad;
      if (sound) surface_.seen.push_back(key);
      return sound && visit(key, value);
    });
    if (!sound) return surface_.trouble;
    return done;
  }

 private:
  Surface& surface_;
};

struct Scrubbed {
  /// Ten rows of the log, and `count` replicated ones.
  void start(std::uint64_t count, std::size_t value_bytes) {
    const Bytes value(value_bytes);
    std::vector<DiskChange> changes;
    for (std::uint64_t number = 0; number < 10 + count; ++number) {
      keys.push_back(number < 10 ? DiskKey{local_shelf, raw(msg::Space::raft), 0, 0, number}
                                 : DiskKey{first_shelf, raw(msg::Space::jobs), 0, 0, number});
      changes.push_back({.key = keys.back(), .value = value});
    }
    REQUIRE(memory->mount()->write(changes, true));
    store =
        std::make_unique<Store>(std::make_unique<WatchedDisk>(memory->mount(), surface), settings);
    stage = std::make_unique<Stage>(*store, remote(MemberId{1}, Role::store));
    stage->give(msg::Start{});
  }

  StoreSettings settings = scrubbing_store;
  std::shared_ptr<sim::MemoryDisk> memory = std::make_shared<sim::MemoryDisk>(1);
  Surface surface;
  std::vector<DiskKey> keys;
  std::unique_ptr<Store> store;
  std::unique_ptr<Stage> stage;
};

TEST_CASE_FIXTURE(Scrubbed,
                  "a scrub reads each row once, in slices, and then leaves the disk alone") {
  start(1000, 10);
  CHECK(surface.seen.empty());
  stage->pass(2 * settings.scrub_pause);
  CHECK(surface.seen.size() == 10 + settings.scrub_slice_rows);
  stage->give(msg::WriteRows{.changes = {{.key = {msg::Space::roster, 0, 0, 0}}}});
  stage->pass();
  stage->take<msg::Done>();
  stage->pass(1s);
  CHECK((surface.seen == keys));
  const std::size_t reads = surface.reads;
  stage->pass(1h);
  CHECK(surface.reads == reads);
  CHECK_FALSE(stage->exit);
}

TEST_CASE_FIXTURE(Scrubbed, "a scrub keeps its pace over large rows, and ends at its limit") {
  constexpr std::size_t value_bytes = 4000;
  settings.scrub_slice_bytes = value_bytes / 4;
  settings.scrub_bytes = 20 * value_bytes;
  start(30, value_bytes);
  stage->pass(9 * settings.scrub_pause);
  CHECK(surface.seen.size() == 3);
  stage->pass(1h);
  CHECK(surface.seen.size() == 20);
}

TEST_CASE_FIXTURE(Scrubbed, "damage that nobody has asked for ends the store") {
  start(1000, 10);
  surface.bad = keys.back();
  stage->pass(1s);
  CHECK(stage->exit == surface.trouble.message);
}

TEST_CASE_FIXTURE(Scrubbed, "a scrub goes on after trouble that passes") {
  start(1000, 10);
  surface.bad = keys.at(500);
  surface.trouble = unavailable("too many files are open");
  stage->pass(1s);
  surface.bad.reset();
  stage->pass(1s);
  CHECK(std::set(surface.seen.begin(), surface.seen.end()).size() == keys.size());
  CHECK_FALSE(stage->exit);
}

}  // namespace mesh::test::store_scrub_test
