// Large values in segment files: written once, kept through crashes, checked, and given back.
#include "store/segmented_disk.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <map>

#include "base/files.hpp"
#include "base/random.hpp"
#include "disk/memory_disk.hpp"
#include "store/damage.hpp"
#include "store/sqlite_disk.hpp"
#include "store/store.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh::test::segmented_disk_test {
namespace {

constexpr std::size_t run_bytes = 256U << 10U;
constexpr std::size_t slack_bytes = 32U << 10U;
using Values = std::map<DiskKey, std::string>;

std::string noise(std::uint64_t seed, std::size_t bytes = run_bytes) {
  Random random(seed);
  std::string text(bytes, '\0');
  for (char& letter : text) letter = static_cast<char>(random.next());
  return text;
}

bool says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

DiskKey entry(std::uint64_t index) {
  return {0, 129, 1, 0, index};
}

DiskKey result(std::uint64_t job, std::uint64_t end) {
  return {1, 8, job, 0, end};
}

/// Real segments, over SQLite or over rows whose unsynced transactions a power cut loses.
class Rig {
 public:
  explicit Rig(bool real = true, const SegmentSettings& settings = {})
      : real_(real), settings_(settings) {
    start();
  }

  std::string folder() const { return scratch / "segments"; }
  std::string segment(int number) const { return fmt::format("{}/{:010}", folder(), number); }

  void start() {
    disk.reset();
    disk = make_segmented_disk(real_ ? make_sqlite_disk(scratch / "state.db") : memory->mount(),
                               folder(), settings_);
    REQUIRE(disk->open());
  }

  Result<> try_put(const Values& values, bool sync = true) const {
    std::vector<DiskChange> changes;
    for (const auto& [key, value] : values) changes.push_back({key, {}, as_bytes(value)});
    return disk->write(changes, sync);
  }
  void put(const Values& values, bool sync = true) const { REQUIRE(try_put(values, sync)); }
  void erase(const DiskKey& first, const DiskKey& last) const {
    REQUIRE(disk->write({{.key = first, .erase_through = last}}, false));
  }
  void tidy() const {
    while (disk->untidy()) disk->tidy();
  }

  Result<Values> read(std::uint64_t view = Disk::live) const {
    Values values;
    const auto done = disk->read(view, {}, {.shelf = 63}, [&](const DiskKey& key, ByteView value) {
      values[key] = as_text(value);
      return true;
    });
    if (!done) return done.error();
    return values;
  }
  bool holds(const Values& expected, std::uint64_t view = Disk::live) const {
    const auto values = read(view);
    return values && *values == expected;
  }

  /// What the segments take of their disk.
  std::size_t room() const {
    std::size_t bytes = 0;
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(folder(), absent)) {
      struct stat status {};
      REQUIRE(::stat(file.path().c_str(), &status) == 0);
      bytes += static_cast<std::size_t>(status.st_blocks) * 512;
    }
    return bytes;
  }
  bool takes_room_of(std::size_t runs) const {
    return room() >= runs * run_bytes && room() < runs * run_bytes + slack_bytes;
  }

  Scratch scratch;
  std::shared_ptr<sim::MemoryDisk> memory = std::make_shared<sim::MemoryDisk>(1);
  std::unique_ptr<Disk> disk;

 private:
  bool real_;
  SegmentSettings settings_;
};

/// While it lives, a write past that size of any file fails as on a full disk.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;
  ~SizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, SIG_DFL);
  }

 private:
  rlimit before_{};
};

TEST_CASE("runs are written once for an entry and its rows, and outlive the entry") {
  Rig rig;
  const Values log{{entry(1), "heading" + noise(1) + "between" + noise(2) + "end"}};
  const Values rows{{result(1, 1), "a" + noise(1) + "b"}, {result(2, 1), noise(2)}};
  Values both = rows;
  both.insert(log.begin(), log.end());
  SUBCASE("in two transactions") {
    rig.put(log);
    rig.put(rows, false);
  }
  SUBCASE("in one") {
    rig.put(both);
  }
  CHECK(rig.takes_room_of(2));
  CHECK(rig.holds(both));
  rig.erase(entry(0), entry(1));
  rig.tidy();
  rig.start();
  CHECK(rig.holds(rows));
  CHECK(std::filesystem::file_size(rig.scratch / "state.db") < run_bytes);

  rig.erase(result(1, 0), result(1, UINT64_MAX));
  rig.tidy();
  CHECK(rig.takes_room_of(1));
  CHECK(rig.holds({{result(2, 1), noise(2)}}));
  rig.erase(result(2, 0), result(2, UINT64_MAX));
  rig.tidy();
  CHECK(std::filesystem::is_empty(rig.folder()));
}

TEST_CASE("a truncated end of the log gives its room back, and so does a replaced value") {
  Rig rig;
  rig.put({{entry(1), noise(1)}, {entry(2), noise(2)}, {entry(3), noise(3)}, {entry(4), noise(4)}});
  rig.erase(entry(3), entry(UINT64_MAX));
  rig.put({{entry(2), "small"}});
  SUBCASE("at once") {}
  SUBCASE("after a restart that came first") {
    rig.start();
    rig.put({{entry(2), "small"}});
  }
  rig.tidy();
  CHECK(rig.takes_room_of(1));
  CHECK(rig.holds({{entry(1), noise(1)}, {entry(2), "small"}}));
}

TEST_CASE("a torn tail and an unnamed segment do no harm, and go after the first write") {
  Rig rig;
  rig.put({{entry(1), noise(1)}});
  rig.disk.reset();
  rig.scratch.write("segments/0000000001", noise(1) + noise(2, 100'001));
  rig.scratch.write("segments/0000000002", noise(3));
  rig.start();
  rig.tidy();
  CHECK(std::filesystem::exists(rig.segment(2)));
  Values values{{entry(1), noise(1)}};
  CHECK(rig.holds(values));
  std::size_t runs = 1;
  SUBCASE("a small one") {
    values[entry(2)] = "small";
  }
  SUBCASE("a large one") {
    values[entry(2)] = noise(4);
    runs = 2;
  }
  rig.put({{entry(2), values[entry(2)]}});
  rig.tidy();
  CHECK(rig.takes_room_of(runs));
  CHECK(rig.holds(values));
}

TEST_CASE("a view keeps its segments until it is closed or has become too dear") {
  const Rig rig(true, {.max_bytes_under_views = 2 * run_bytes});
  rig.put({{result(1, 1), noise(1)}});
  REQUIRE(rig.disk->open_view(7));
  rig.erase(result(1, 0), result(1, 1));
  rig.put({{result(2, 1), noise(2)}});
  rig.tidy();
  CHECK(rig.holds({{result(1, 1), noise(1)}}, 7));
  SUBCASE("closed") {
    rig.disk->close_view(7);
    rig.tidy();
    CHECK(rig.takes_room_of(1));
  }
  SUBCASE("too dear") {
    rig.put({{result(2, 2), noise(3)}});
    rig.tidy();
    CHECK(rig.takes_room_of(2));
    REQUIRE_FALSE(rig.read(7));
    CHECK(rig.read(7).error().fault == Fault::unavailable);
  }
}

TEST_CASE("a disk that has no room for a segment's bytes takes none, and takes them later") {
  const Rig rig;
  rig.put({{entry(1), noise(1)}});
  const Values more{{entry(2), noise(2)}, {entry(3), noise(3)}, {entry(4), "small"}};
  Result<> refused;
  {
    const SizeLimit limit(5 * run_bytes / 2);
    refused = rig.try_put(more);
  }
  REQUIRE_FALSE(refused);
  CHECK(refused.error().fault == Fault::unavailable);
  CHECK(says(refused.error().message, "check that its disk has room"));
  CHECK(rig.takes_room_of(1));
  CHECK(rig.holds({{entry(1), noise(1)}}));
  rig.put(more);
  CHECK(rig.takes_room_of(3));
  CHECK((rig.read()->at(entry(3)) == noise(3)));
}

TEST_CASE("tries of a write whose rows are refused add its bytes only once") {
  const Rig rig(false);
  const Values values{{entry(1), noise(1)}};
  rig.memory->set_full(true);
  for (int tries = 0; tries < 3; ++tries) {
    CHECK_FALSE(rig.try_put({{entry(1), noise(9 + static_cast<std::uint64_t>(tries))}}));
    rig.tidy();
  }
  CHECK(rig.takes_room_of(1));
  rig.memory->set_full(false);
  rig.put(values);
  CHECK(rig.takes_room_of(1));
  CHECK(rig.holds(values));
}

TEST_CASE("a segment that cannot be swept just now holds up no other, and is swept later") {
  const Rig rig(true, {.segment_bytes = run_bytes});
  rig.put({{entry(1), noise(1)}, {entry(2), noise(2)}});
  rig.put({{entry(3), noise(3)}});
  rig.erase(entry(2), entry(3));
  // A link to itself cannot be opened.
  std::filesystem::rename(rig.segment(1), rig.scratch / "aside");
  std::filesystem::create_symlink(rig.segment(1), rig.segment(1));
  rig.tidy();
  CHECK_FALSE(std::filesystem::exists(rig.segment(2)));
  std::filesystem::rename(rig.scratch / "aside", rig.segment(1));
  rig.put({{entry(4), "small"}});
  rig.tidy();
  CHECK(rig.takes_room_of(1));
}

TEST_CASE("a damaged, short or missing segment ends the store, which names it") {
  const Scratch scratch;
  const msg::Key key{msg::Space::job_runs, 1, 0, 1};
  const std::string name = "state.db-segments/0000000001";
  Store store(scratch / "state.db");
  Stage stage(store, remote(MemberId{1}, Role::store));
  stage.give(msg::Start{});
  std::string bytes = noise(1);
  stage.give(msg::WriteRows{.changes = {{.key = key, .value = to_bytes(as_bytes(bytes))}}});
  stage.pass(1s);
  stage.take<msg::Done>();
  SUBCASE("one bit") {
    bytes[1000] = static_cast<char>(bytes[1000] == 0 ? 1 : 0);
    scratch.write(name, bytes);
  }
  SUBCASE("short") {
    scratch.write(name, bytes.substr(1));
  }
  SUBCASE("missing") {
    REQUIRE(std::filesystem::remove(scratch / name));
  }
  stage.give(msg::ReadRows{.scans = {{.from = key, .through = 1}}});
  stage.pass(1s);
  CHECK(says(stage.take<msg::Failure>().message.message, scratch / name + " is damaged"));
  CHECK(tells_of_damage(stage.exit.value_or("")));
}

TEST_CASE("opening reads no segment") {
  Rig rig;
  rig.put({{entry(1), noise(1)}});
  std::filesystem::remove_all(rig.folder());
  rig.start();
  REQUIRE_FALSE(rig.read());
  CHECK(tells_of_damage(rig.read().error().message));
}

TEST_CASE("a value that looks like a list of extents is read back as it was") {
  const Rig rig;
  const Values values{{entry(1), "\xFF\xFFSEGMNT"}, {entry(2), "\xFF\xFFSEGMNT and more"}};
  rig.put(values);
  CHECK(rig.holds(values));
}

TEST_CASE("after any writes, sweeps and power cuts the rows are some that were written") {
  Rig rig(false, {.segment_bytes = run_bytes});
  Random random(5);
  const auto below = [&](std::uint64_t bound) { return random.next() % bound; };
  const std::array sources{noise(1), noise(2), std::string(run_bytes, '\0')};
  std::vector<Values> since_sync{{}};
  for (int step = 0; step < 300; ++step) {
    Values values = since_sync.back();
    const std::uint64_t place = below(6);
    const bool erases = below(3) == 0;
    const bool sync = !erases && below(4) == 0;
    if (erases) {
      rig.erase(entry(place), entry(place + 1));
      values.erase(values.lower_bound(entry(place)), values.upper_bound(entry(place + 1)));
    } else {
      std::string value;
      for (std::uint64_t parts = below(4); parts > 0; --parts) {
        const std::uint64_t from = below(run_bytes / 2);
        value += sources.at(below(sources.size())).substr(from, below(run_bytes / 3));
      }
      rig.put({{entry(place), value}}, sync);
      values[entry(place)] = value;
    }
    REQUIRE(rig.holds(values));
    if (sync) since_sync.clear();
    since_sync.push_back(std::move(values));
    if (below(3) == 0) rig.tidy();
    if (below(8) != 0) continue;
    rig.memory->crash();
    rig.start();
    const auto left = rig.read();
    REQUIRE(left);
    REQUIRE(std::count(since_sync.begin(), since_sync.end(), *left) > 0);
    since_sync = {*left};
  }
  rig.erase(entry(0), entry(UINT64_MAX));
  rig.tidy();
  CHECK(std::filesystem::is_empty(rig.folder()));
}

}  // namespace
}  // namespace mesh::test::segmented_disk_test
