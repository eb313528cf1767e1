// The store over both of its disks, and what only one of them can show.
#include "store/store.hpp"

#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "disk/memory_disk.hpp"
#include "store/sqlite_disk.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

using msg::Space;
using Texts = std::vector<std::string>;

msg::Key job(std::uint64_t c) {
  return {Space::jobs, 1, 2, c};
}

msg::RowChange put(const msg::Key& key, std::string_view text) {
  return {.key = key, .value = to_bytes(as_bytes(text))};
}

msg::Row row(const msg::Key& key, std::string_view text) {
  return {.key = key, .value = to_bytes(as_bytes(text))};
}

Texts texts(const std::vector<msg::Row>& rows) {
  Texts all;
  for (const msg::Row& one : rows) all.emplace_back(as_text(one.value));
  return all;
}

msg::ReadRows scan(const msg::Key& from, std::uint64_t through = UINT64_MAX,
                   std::uint64_t max_bytes = UINT64_MAX) {
  return {.scans = {{.from = from, .through = through, .max_bytes = max_bytes}}};
}

/// A store that can be restarted on its disk, and whose disk can fill.
class Bench {
 public:
  explicit Bench(bool real) : real_(real) { start(); }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() { set_full(false); }

  std::string path() const { return scratch / "state.db"; }

  void stop() {
    stage.reset();
    store_.reset();
  }

  void start() {
    stop();
    store_ = std::make_unique<Store>(real_ ? make_sqlite_disk(path()) : memory->mount());
    stage = std::make_unique<test::Stage>(*store_, remote(MemberId{1}, Role::store));
    stage->give(msg::Start{});
  }

  /// A limit on the size of files refuses writes as a full disk does.
  void set_full(bool full) {
    memory->set_full(full);
    if (!real_) return;
    std::signal(SIGXFSZ, full ? SIG_IGN : SIG_DFL);
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = full ? 1 : limit.rlim_max;
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }

  template <Message Answer>
  Answer ask(const Payload& request) {
    stage->give(request);
    stage->pass(1s);
    return stage->take<Answer>().message;
  }

  void write(std::vector<msg::RowChange> changes) {
    ask<msg::Done>(msg::WriteRows{.changes = std::move(changes)});
  }

  Texts read(const msg::Key& from) { return texts(ask<msg::Rows>(scan(from)).scans.at(0).rows); }

  test::Scratch scratch;
  std::shared_ptr<sim::MemoryDisk> memory = std::make_shared<sim::MemoryDisk>(1);
  std::unique_ptr<test::Stage> stage;

 private:
  bool real_;
  std::unique_ptr<Store> store_;
};

bool each_disk() {
  bool real = false;
  SUBCASE("on SQLite") {
    real = true;
  }
  SUBCASE("in memory") {
    real = false;
  }
  return real;
}

bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("the checksum is CRC-32C, whole or in parts") {
  CHECK(crc32c(as_bytes("123456789")) == 0xE3069283);
  CHECK(crc32c(as_bytes("56789"), crc32c(as_bytes("1234"))) == 0xE3069283);
}

TEST_CASE("rows come back in unsigned order, also after a restart") {
  Bench bench(each_disk());
  const std::string large(700'000, 'x');
  bench.write({put(job(UINT64_MAX), "top"), put(job(1ULL << 63U), large), put(job(5), "old"),
               put(job(5), ""), put({Space::jobs, 1, 3, 0}, "another b")});
  bench.start();
  CHECK((bench.read(job(0)) == Texts{"", large, "top"}));
}

TEST_CASE("a scan ends at the first row that reaches its end, or early at its size") {
  Bench bench(each_disk());
  bench.write({put(job(10), "aa"), put(job(20), "bb"), put(job(30), "cc"), put(job(40), "dd")});
  const msg::Scanned reaching = bench.ask<msg::Rows>(scan(job(11), 25)).scans.at(0);
  CHECK(texts(reaching.rows) == Texts{"bb", "cc"});
  CHECK_FALSE(reaching.stopped_early);
  const msg::Scanned sized = bench.ask<msg::Rows>(scan(job(0), 40, 1)).scans.at(0);
  CHECK(texts(sized.rows) == Texts{"aa"});
  CHECK(sized.stopped_early);
}

TEST_CASE("an erasure includes both of its ends, and may not leave its space") {
  Bench bench(each_disk());
  bench.write({put(job(1), "a"),
               put(job(2), "b"),
               put(job(3), "c"),
               put(job(4), "d"),
               {.erase = true, .key = job(2), .last = job(3)}});
  const msg::RowChange wide{.erase = true, .key = job(0), .last = {Space::roster, 0, 0, 0}};
  CHECK(bench.ask<msg::Failure>(msg::WriteRows{.changes = {wide}}).fault == Fault::bad_input);
  CHECK(bench.read(job(0)) == Texts{"a", "d"});
}

TEST_CASE("a read sees the write that is just ahead of it in the mailbox") {
  Bench bench(each_disk());
  bench.stage->give(msg::Persist{.serial = 1, .changes = {put(job(1), "a")}});
  CHECK(bench.read(job(0)) == Texts{"a"});
}

TEST_CASE("several spans are read at once, and the answer says how far it came") {
  Bench bench(each_disk());
  bench.write({put(job(1), "a"), put(job(2), "b"), put(job(4), "c"), put(job(5), "d")});
  msg::ReadSpan spans{
      .first = job(1),
      .last = job(1),
      .max_bytes = 1000,
      .further = {{.first = job(3), .last = job(3)}, {.first = job(4), .last = job(9)}}};
  const auto all = bench.ask<msg::SpanRows>(spans);
  CHECK(texts(all.rows) == Texts{"a", "c", "d"});
  CHECK(all.whole == 3);

  spans.max_bytes = 60;
  const auto part = bench.ask<msg::SpanRows>(spans);
  CHECK(texts(part.rows) == Texts{"a", "c"});
  CHECK(part.whole == 2);
  CHECK(part.more);
  CHECK((part.rest == job(5)));
}

TEST_CASE("a view keeps the rows as they were, and is read in pages") {
  Bench bench(each_disk());
  bench.write({put(job(1), "a"), put(job(UINT64_MAX), "b"), put({Space::job_runs, 0, 0, 0}, "c")});
  msg::ReadSpan span{.last = {Space::reporters, 0, 0, 0}, .max_bytes = 1, .view = 7, .open = true};
  Texts seen;
  for (bool more = true; more; span.open = false) {
    const auto page = bench.ask<msg::SpanRows>(span);
    for (const std::string& text : texts(page.rows)) seen.push_back(text);
    more = page.more;
    span.first = page.rest;
    bench.write({put(job(UINT64_MAX), "changed"), put(job(2), "new")});
  }
  CHECK(seen == Texts{"a", "b", "c"});
  bench.stage->give(msg::CloseView{.view = 7});
  CHECK_FALSE(bench.ask<msg::SpanRows>(span).failure.empty());
}

TEST_CASE("staged rows replace the replicated ones only when they are installed") {
  Bench bench(each_disk());
  const msg::Key own{Space::roster, 0, 0, 0};
  bench.write({put(job(1), "old"), put(own, "mine")});
  for (const std::string name : {"first", "second"}) {
    const Texts before = bench.read(job(0));
    bench.ask<msg::Persisted>(msg::Persist{.sync = true, .staged = {row(job(9), "abandoned")}});
    bench.start();
    bench.ask<msg::Persisted>(msg::Persist{.restage = true, .staged = {row(job(2), name)}});
    CHECK(bench.read(job(0)) == before);
    bench.ask<msg::Persisted>(msg::Persist{.sync = true, .install = true});
    bench.start();
    CHECK(bench.read(job(0)) == Texts{name});
    CHECK(bench.read(own) == Texts{"mine"});
  }
}

TEST_CASE("a full disk acknowledges nothing, and the store recovers when there is room") {
  Bench bench(each_disk());
  bench.write({put(job(1), "a")});
  bench.set_full(true);
  bench.stage->give(msg::WriteRows{.changes = {put(job(2), "refused")}});
  bench.stage->give(msg::Persist{.serial = 4, .sync = true, .changes = {put(job(3), "kept")}});
  bench.stage->give(scan(job(0)));
  bench.stage->pass(1s);
  bench.set_full(false);
  CHECK(bench.stage->take_all<msg::Failure>().size() == 2);
  CHECK(mentions(bench.stage->take<msg::PersistStalled>()->why, "room"));
  CHECK(bench.stage->none<msg::Done>());
  CHECK(bench.stage->none<msg::Persisted>());

  bench.stage->pass(1s);
  CHECK(bench.stage->take<msg::Persisted>()->serial == 4);
  CHECK(bench.read(job(0)) == Texts{"a", "kept"});
}

TEST_CASE("the writes that wait together share one sync") {
  Bench bench(false);
  for (std::uint64_t c = 0; c < 20; ++c) {
    bench.stage->give(msg::WriteRows{.changes = {put(job(c), "x")}});
  }
  bench.stage->pass();
  CHECK(bench.stage->none<msg::Done>());
  bench.stage->pass(1s);
  CHECK(bench.stage->take_all<msg::Done>().size() == 20);
  CHECK(bench.memory->syncs() == 1);
}

TEST_CASE("a crash loses the latest unsynced writes and nothing that was synced") {
  Bench bench(false);
  bench.write({put(job(0), "synced")});
  for (std::uint64_t c = 1; c <= 50; ++c) {
    bench.ask<msg::Persisted>(msg::Persist{.changes = {put(job(c), "x")}});
  }
  bench.memory->crash();
  bench.start();
  const auto rows = bench.ask<msg::Rows>(scan(job(0))).scans.at(0).rows;
  REQUIRE_FALSE(rows.empty());
  CHECK(rows.size() < 51);
  CHECK(rows.back().key == job(rows.size() - 1));
}

TEST_CASE("a database of a newer format is refused by name and left as it is") {
  Bench bench(true);
  bench.stop();
  sqlite3* database = nullptr;
  REQUIRE(sqlite3_open(bench.path().c_str(), &database) == SQLITE_OK);
  CHECK(sqlite3_exec(database, "PRAGMA user_version=99", nullptr, nullptr, nullptr) == SQLITE_OK);
  sqlite3_close(database);
  const std::string before = *read_file(bench.path(), 1U << 24U);
  bench.start();
  CHECK(mentions(bench.stage->exit.value_or(""), bench.path() + " has format 99"));
  bench.stop();
  CHECK((*read_file(bench.path(), 1U << 24U) == before));
}

TEST_CASE("a database whose middle is zeroed says so and serves nothing wrong") {
  Bench bench(true);
  bench.write({put(job(1), std::string(1U << 20U, 'x'))});
  bench.stop();
  std::string file = *read_file(bench.path(), 1U << 24U);
  std::size_t length = 0;
  SUBCASE("a few bytes of a value") {
    length = 8;
  }
  SUBCASE("whole pages") {
    length = 100'000;
  }
  file.replace(file.size() / 2 + 100, length, length, '\0');
  bench.scratch.write("state.db", file);
  bench.start();
  CHECK(mentions(bench.ask<msg::Failure>(scan(job(0))).message, "is damaged"));
}

TEST_CASE("a torn end of the write-ahead log loses nothing that was acknowledged") {
  Bench crashed(true);
  crashed.write({put(job(1), "acknowledged")});
  crashed.ask<msg::Persisted>(msg::Persist{.changes = {put(job(2), std::string(100'000, 'x'))}});
  const std::string wal = *read_file(crashed.path() + "-wal", 1U << 24U);

  Bench bench(true);
  bench.stop();
  bench.scratch.write("state.db", *read_file(crashed.path(), 1U << 24U));
  bench.scratch.write("state.db-wal", wal.substr(0, wal.size() - 5000));
  bench.start();
  CHECK(bench.read(job(0)) == Texts{"acknowledged"});
}

TEST_CASE("the write-ahead log stays bounded") {
  Bench bench(true);
  for (std::uint64_t c = 0; c < 24; ++c) bench.write({put(job(c), std::string(1U << 20U, 'x'))});
  struct stat status {};
  REQUIRE(::stat((bench.path() + "-wal").c_str(), &status) == 0);
  CHECK(static_cast<std::uint64_t>(status.st_size) <= 2 * SqliteSettings{}.checkpoint_bytes);
}

}  // namespace
}  // namespace mesh
