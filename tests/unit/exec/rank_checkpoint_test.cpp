// `mesh checkpoint` in a command's rank under a real worker, and the folder that a life starts
// with.
#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "exec/rank_passage.hpp"
#include "exec/rank_spool.hpp"
#include "rank_bench.hpp"

namespace mesh::test {
namespace {

bool has_checkpoint_files(const Scratch& spool) {
  std::error_code ignored;
  for (std::filesystem::recursive_directory_iterator entry(spool.path(), ignored), end;
       entry != end; entry.increment(ignored)) {
    if (entry->path().filename().string().ends_with("checkpoint")) return true;
  }
  return false;
}

TEST_CASE("a life starts with the folder that was marked, and with nothing written after") {
  CommandRankBench bench(R"(cd "$MESH_CHECKPOINT_DIR"
    if [ "$MESH_CHECKPOINT" ]; then echo $MESH_CHECKPOINT $(find . -type f) $(cat a/b); exit; fi
    ls -A; mkdir a; echo state >a/b; cd /; mesh checkpoint --json step-1 3<&-
    touch "$MESH_CHECKPOINT_DIR/later")");
  bench.begin_life();
  const msg::RankMark mark = bench.await_mark();
  CHECK(mark.name == "step-1");
  CHECK(!mark.shared);
  CHECK(mark.bytes == std::filesystem::file_size(mark.path));
  bench.tell(msg::RankMarked{});
  CHECK(bench.await_ending().out == R"({"name":"step-1","shared":false,"size_bytes":6})"
                                    "\n");
  bench.begin.checkpoint = mark.path;
  bench.begin.checkpoint_name = mark.name;
  CHECK(bench.live().out == "step-1 ./a/b state\n");
  ::unlink(mark.path.c_str());
  eventually([&] { return !has_checkpoint_files(bench.spool); });
}

TEST_CASE("a rank is heard while its mark waits, and marks are taken one at a time") {
  CommandRankBench bench(R"(mesh checkpoint --shared a & first=$!; read go <&3
    mesh checkpoint b & second=$!; echo heard; wait $first; echo a $?; wait $second; echo b $?)");
  bench.begin_life();
  CHECK(bench.await_mark().shared);
  bench.tell(msg::RankPmi{.bytes = {'\n'}});
  bench.await_out("heard");
  CHECK(bench.life.marks.size() == 1);
  bench.tell(msg::RankMarked{});
  CHECK(bench.await_mark(2).name == "b");
  CHECK(bench.life.marks[0].path != bench.life.marks[1].path);
  bench.tell(msg::RankMarked{.failure = "no member has room"});
  CHECK(bench.await_ending().out == "heard\na 0\nb 1\n");
  CHECK(mentions(bench.life.err, "was not kept: no member has room"));
}

TEST_CASE("a rank can checkpoint in a trap, and the grace period ends a wait for its mark") {
  CommandRankBench bench(
      "trap 'mesh checkpoint warned; echo kept; exit' TERM; echo up; while :; do sleep 0.01; done");
  bench.begin_life();
  bench.await_out("up");
  bench.tell(msg::WorkerAbort{.batch = 1, .signal = SIGTERM, .grace_ms = 600'000});
  CHECK(bench.await_mark().name == "warned");
  bench.tell(msg::RankMarked{});
  CHECK(bench.await_ending().out == "up\nkept\n");

  bench.begin_life();
  bench.await_out("up");
  bench.tell(msg::RankSignal{.signal = SIGTERM});
  bench.await_mark();
  bench.tell(msg::WorkerAbort{.batch = 2, .signal = SIGUSR1, .grace_ms = 20});
  CHECK(bench.await_ending().out == "up\n");
}

TEST_CASE("a checkpoint that cannot be taken says why, and leaves nothing") {
  CommandRankBench bench(R"(mesh checkpoint --shared; echo $?
    mesh checkpoint 'a b'; echo $?
    env -u MESH_CHECKPOINT_DIR mesh checkpoint; echo $?
    MESH_CHECKPOINT_DIR=$PWD/other mesh checkpoint; echo $?
    head -c 100000 /dev/zero >"$MESH_CHECKPOINT_DIR/big"
    (ulimit -f 8; mesh checkpoint); echo $?; read go <&3)");
  bench.begin.rank = 3;
  bench.begin_life();
  CHECK(bench.await_mark().path.empty());
  bench.tell(msg::RankPmi{.bytes = {'\n'}});
  CHECK(bench.await_ending().out == "2\n2\n2\n2\n1\n");
  for (const char* words :
       {"only rank 0 saves", "'a b' cannot name a checkpoint", "no rank of a gang",
        "not that of a running rank", "File too large; make room"}) {
    CHECK(mentions(bench.life.err, words));
  }
  CHECK(bench.life.marks.size() == 1);
  eventually([&] { return !has_checkpoint_files(bench.spool); });
}

TEST_CASE("a rank never starts from a checkpoint that is damaged or missing") {
  CommandRankBench bench("echo ran; mesh checkpoint");
  bench.begin_life();
  const msg::RankMark mark = bench.await_mark();
  bench.tell(msg::RankMarked{});
  bench.await_ending();
  bench.begin.checkpoint = mark.path;
  SUBCASE("cut short") {
    std::filesystem::resize_file(mark.path, mark.bytes - 1);
  }
  SUBCASE("missing") {
    ::unlink(mark.path.c_str());
  }
  CHECK(!bench.live().unrestorable.empty());
  CHECK(bench.life.out.empty());
  CHECK(!bench.life.value);
  CHECK(!bench.life.lost);
  bench.begin.checkpoint.clear();
  bench.begin_life();
  bench.await_out("ran");
}

TEST_CASE("a worker takes neither the path nor the size of a checkpoint from its process") {
  const Scratch spool;
  const std::string prefix = spool / "worker1";
  const std::string expected = rank_spool_path(prefix, 5, 0);
  const msg::RankMark named{.path = spool / "another", .bytes = 99};
  REQUIRE(replace_file(named.path, as_bytes(std::string_view{"not its own"})));
  RankPassage passage({.ranks = 1}, false, prefix);
  passage.begin(5);
  SUBCASE("a plain file") {
    REQUIRE(replace_file(expected, as_bytes(std::string_view{"own"})));
    const auto mark = passage.admit(named).value().as<msg::RankMark>();
    CHECK(mark->path == expected);
    CHECK(mark->bytes == 3);
  }
  SUBCASE("a link") {
    std::filesystem::create_symlink(named.path, expected);
    CHECK(!passage.admit(named));
  }
}

TEST_CASE("a process that sends far beyond its room is not read until there is more") {
  RankPassage passage({.ranks = 2}, true, "unused");
  passage.begin(1);
  const Payload piece = msg::RankPrinted{.bytes = Bytes(max_rank_piece_bytes)};
  std::uint64_t sent = 0;
  for (; !passage.overdrawn(); sent += max_rank_piece_bytes) {
    REQUIRE(passage.admit(piece));
    REQUIRE(sent < 8U << 20U);
  }
  passage.post(msg::RankPrintRoom{.limit = sent});
  CHECK(!passage.overdrawn());
  CHECK(passage.admit(msg::RankSend{.to = 1}));
  CHECK(!passage.admit(msg::RankSend{.to = 2}));
  CHECK(!passage.admit(msg::RankPmi{.bytes = {1}}));
}

}  // namespace
}  // namespace mesh::test
