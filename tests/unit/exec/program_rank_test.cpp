// A program's rank under a real worker: its messages, its output and its endings.
#include <csignal>

#include "exec/runnable.hpp"
#include "program_rank_bench.hpp"

namespace mesh::test {
namespace {

const std::string tricks = MESH_TEST_PROGRAMS "/rank_tricks.so";

TEST_CASE("a program's rank knows who it is, and each life has a fresh process") {
  ProgramRankBench bench("introduce", 7);
  bench.begin.rank = 1;
  for (int life = 0; life < 2; ++life) {
    CHECK(bench.live().out == "1 of 2, op 7, MESH_RANK 1, life 1\n");
    CHECK(bench.life.value == 41);
    CHECK(!bench.life.note.failed);
  }
  bench.retire();
}

TEST_CASE("a gang in plain C passes a number around, also with one rank") {
  const auto lives = run_gang(MESH_TEST_PROGRAMS "/plain_rank.so", 3, "", 10);
  CHECK(lives.front().out == "around: 13");
  for (const auto& life : lives) CHECK(life.value == 13);
  CHECK(run_gang(MESH_TEST_PROGRAMS "/plain_rank.so", 1, "", -1).front().note.why ==
        "the number is negative");
}

TEST_CASE("messages from none to 16 MiB arrive whole, though their pieces mingle") {
  for (const std::int64_t size : {0, 256 << 10, (256 << 10) + 1, 16 << 20}) {
    CAPTURE(size);
    CHECK(run_gang(tricks, 2, "gather", size).front().value == 40);
  }
  CHECK(run_gang(tricks, 1, "gather", (16 << 20) + 1).front().note.why ==
        "a message of 16777217 bytes is over the limit of 16MiB; send it in parts");
}

TEST_CASE("every rank gets the same all-reduce, in the stated order, and no message is taken") {
  for (const auto& life : run_gang(tricks, 5, "reduce")) {
    // ((1e16 + 1) + (-1e16 + 3)) + 0.25, of which the first two sums are rounded.
    CHECK(life.out == "-2 -2 4.25 9223372036854775803 ffffffffffffffff nan passed by");
  }
}

TEST_CASE("ranks that make different collective calls are told so") {
  CHECK(run_gang(tricks, 2, "disagree").front().note.why ==
        "it called for a barrier, and rank 1 for the sum of 1 doubles; all ranks must make the "
        "same calls");
}

TEST_CASE("heat.so prints one checksum for any number of ranks, and another for another step") {
  const auto checksum = [](std::uint32_t ranks, const std::string& setup) {
    return run_gang(MESH_EXAMPLES "/heat.so", ranks, setup).front().out;
  };
  const std::string alone = checksum(1, "steps=101,size=16");
  CHECK(alone.starts_with("checksum "));
  CHECK(checksum(3, "size=16 steps=101") == alone);
  CHECK(checksum(1, "steps=102,size=16") != alone);
  CHECK(mentions(run_gang(MESH_EXAMPLES "/heat.so", 1, "step=1").front().note.why, "steps=N"));
}

TEST_CASE("a send waits for room, and a rank does not end before its last has gone") {
  ProgramRankBench bench("send three");
  bench.send_room = 1;
  bench.begin_life();
  bench.await_out("sent");
  bench.hear_until([&] { return !bench.life.sends.empty() && bench.life.send_waits > 0; });
  CHECK(bench.life.sends.size() == 1);
  bench.tell(msg::RankSendRoom{.limit = 2 * (64 + 4) + 1});
  CHECK(bench.await_ending().sends.size() == 3);
  CHECK(bench.life.value == 40);
}

TEST_CASE("what a rank prints in any way keeps its place among its receives and saves") {
  ProgramRankBench bench("print");
  bench.begin_life();
  bench.deliver("go");
  CHECK(bench.life.out == "before\n");
  bench.tell(msg::RankSaveWanted{});
  bench.hear_until([&] { return bench.life.at_rest; });
  CHECK(bench.life.out == "before\nprintf, write, cout");
  CHECK(bench.life.err == "stderr");
  bench.tell(msg::RankTraffic{.last = true});
  CHECK(bench.await_ending().out == "before\nprintf, write, cout after\n");
}

TEST_CASE("a view stays in place, grows with zeros, and has a limit") {
  ProgramRankBench bench("resize");
  CHECK(bench.live().out == "100 ones, in place\n");
  CHECK(mentions(bench.life.note.why, "is over the limit of 256GiB"));
}

TEST_CASE("a rank's own mistakes fail it with their reason") {
  const auto why = [](const std::string& trick) {
    const auto life = run_gang(tricks, 1, trick).front();
    CHECK(life.note.failed);
    return life.note.why;
  };
  CHECK(why("throw") == "thrown");
  CHECK(why("send astray") == "it tried to send to rank 1, and the gang's ranks are 0 to 0");
  CHECK(mentions(why("receive astray"), "receive from rank -2"));
  CHECK(why("misread") == "it expected 8 bytes from rank 0, and got 3");
  CHECK(why("exit") == "the program ended its process with exit code 0");
}

TEST_CASE("a rank that crashes fails after its last words, and its worker serves the next life") {
  ProgramRankBench bench("crash");
  for (int life = 0; life < 4; ++life) {
    CHECK(bench.live().out == "last words\n");
    CHECK(mentions(bench.life.note.why, "SIGABRT"));
    CHECK(!bench.life.lost);
  }
}

TEST_CASE("a rank whose process or worker is killed from outside is lost, and has not failed") {
  ProgramRankBench bench("hang");
  for (const bool worker : {false, true}) {
    bench.begin_life();
    const pid_t program = bench.await_pid();
    ::kill(worker ? parent_of(program) : program, SIGKILL);
    CHECK(bench.await_ending().lost);
    CHECK(!bench.life.value);
    CHECK(none_alive({program}));
  }
}

TEST_CASE("a signal reaches a rank's program, and an abort gives it the job's and no result") {
  ProgramRankBench bench("trap", SIGUSR2);
  bench.spec.signal = SIGUSR2;
  bench.spec.grace_ms = 60'000;
  bench.begin_life();
  bench.await_out("trapping");
  bench.tell(msg::RankSignal{.signal = SIGUSR2});
  CHECK(bench.await_ending().value == 40);
  bench.begin_life();
  bench.await_out("trapping");
  CHECK(bench.abort().out == "trapping\ntrapped\n");
  CHECK(!bench.life.value);
  CHECK(!bench.life.lost);
}

TEST_CASE("a program's rank is ended by RankFail, by its timeout and by its --mem") {
  ProgramRankBench failed("hang");
  failed.begin_life();
  const pid_t program = failed.await_pid();
  failed.tell(msg::RankFail{.value = 9, .why = "told to"});
  CHECK(failed.await_ending().note.why == "told to");
  CHECK(none_alive({program}));

  ProgramRankBench slow("hang");
  slow.spec.item_timeout_ms = 50;
  CHECK(slow.live().note.why == "timed out after 50ms");

  ProgramRankBench large("grow");
  large.spec.mem_bytes = std::uint64_t{64} << 20U;
  CHECK(large.live().note.out_of_memory);
}

TEST_CASE("nothing that a program's rank starts outlives its life") {
  ProgramRankBench bench("leave a child");
  CHECK(bench.live().value == 40);
  CHECK(none_alive({bench.await_pid()}));
}

TEST_CASE("a program is refused for the use that it was not built for") {
  CHECK(mentions(inspect_program(tricks).error().message, "add -n N"));
  CHECK(mentions(inspect_program(MESH_EXAMPLES "/counter.so", ProgramUse::ranks).error().message,
                 "mesh deploy"));
  CHECK(mentions(
      inspect_program(MESH_TEST_PROGRAMS "/no_entry.so", ProgramUse::ranks).error().message,
      "lacks the entry point mesh_rank_entry"));
  ProgramRankBench items("");
  items.use_program(MESH_EXAMPLES "/noop.so");
  items.spec.ranks = 2;
  CHECK(mentions(items.refusal().why, "mine.so is a program for items"));
  CHECK(mentions(run_gang(MESH_TEST_PROGRAMS "/wrong_rank_abi.so", 1, "").front().note.why,
                 "the program has ABI version 2"));
}

}  // namespace
}  // namespace mesh::test
