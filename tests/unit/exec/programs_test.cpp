// A worker that runs native programs.
#include <fcntl.h>

#include <csignal>
#include <numeric>

#include "base/files.hpp"
#include "base/frame.hpp"
#include "bench.hpp"
#include "exec/worker_batch.hpp"
#include "exec/worker_process.hpp"
#include "schema/worker_process.hpp"

namespace mesh::test {
namespace {

using msg::Keep;
using msg::Refusal;
using Values = std::vector<std::int64_t>;

Values counting(std::size_t count, std::int64_t first) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Keeps what programs print out of the tests' own output.
struct ProgramBench : WorkerBench {
  Descriptor log = std::move(*open_file(folder / "log", O_WRONLY | O_CREAT | O_APPEND));

  ProgramBench() { settings.log_descriptor = log.get(); }
};

TEST_CASE_FIXTURE(ProgramBench, "every value of a large batch arrives, in bounded messages") {
  use_antic("none");
  const Heard& heard = run(1'000'000);
  CHECK((heard.values == counting(1'000'000, 1)));
  CHECK(heard.notes.empty());
  CHECK(heard.largest_message_bytes < 300'000);
  retire();
  CHECK(read("setups") == "none\n");
  CHECK(read("teardowns") == "none\n");
}

TEST_CASE_FIXTURE(ProgramBench, "the examples give known answers") {
  spec.segments = {{0, 1, 2}, {6, 21, 2}, {3'215'031'751, 1, 1}, {(1ULL << 61U) - 1, 1, 1}};
  use_program(MESH_EXAMPLES "/collatz.so");
  const Heard& steps = run(4);
  CHECK((steps.values == Values{0, 0, 8, 111}));
  CHECK(steps.notes.at(0).failed);
  use_program(MESH_EXAMPLES "/primes.so");
  CHECK((run(6).values == Values{0, 0, 0, 0, 0, 1}));
  use_program(MESH_EXAMPLES "/scramble.so");
  CHECK(static_cast<std::uint64_t>(run(1).values.at(0)) == 0xe220a8397b1dcdaf);
  use_program(MESH_EXAMPLES "/spin.so");
  CHECK(mentions(refusal().why, "--setup 10us"));
  spec.setup = "1.5us";
  CHECK((run(2).values == Values{0, 0}));
}

TEST_CASE_FIXTURE(ProgramBench, "mode nonzero keeps the primes, and mode count only failures") {
  use_program(MESH_EXAMPLES "/primes.so");
  spec.keep = Keep::nonzero;
  const Heard& primes = run(300'000);
  CHECK(primes.sparse_values.size() == 25'997);
  CHECK(primes.sparse_values.rbegin()->first + 1 == 299'993);

  use_antic("throw", 2'000'000);
  spec.keep = Keep::count;
  const Heard& counted = run(3'000'000);
  CHECK(counted.sparse_values.empty());
  CHECK(counted.notes.size() == 1);
  CHECK(counted.notes.at(1'999'999).why == "no luck");
}

TEST_CASE_FIXTURE(ProgramBench, "an item takes its line or cells, and returns bytes") {
  use_antic("echo");
  start.item_list = write_list(folder, {{"a \xff"}, {"x", "y,z"}});
  const Heard& heard = run(2);
  CHECK(heard.output(0) == "a \xff|a \xff");
  CHECK(heard.output(1) == "x,\"y,z\"|y,z");
  use_antic("environment", 1);
  CHECK(run(1).output(0) == "alpha");
}

TEST_CASE_FIXTURE(ProgramBench, "an item may return 4 KiB, and fails on more") {
  use_antic("pages");
  const Heard& heard = run(500);
  std::size_t right = 0;
  for (std::uint64_t at = 0; at < 500; ++at) {
    if (heard.output(at) == std::string(4096, static_cast<char>(at + 1))) ++right;
  }
  CHECK(right == 500);
  CHECK(heard.largest_message_bytes < 300'000);
  spec.keep = Keep::count;
  CHECK(run(500).notes.empty());
  use_antic("too much", 2);
  CHECK(mentions(run(3).notes.at(1).why, "4KiB"));
}

TEST_CASE_FIXTURE(ProgramBench, "a program in C runs, fails an item, and may not skip one") {
  use_program(MESH_TEST_PROGRAMS "/plain_c.so");
  spec.op = -10;
  const Heard& heard = run(6);
  CHECK((heard.values == Values{-10, -20, 0, -40, 0, -60}));
  CHECK(heard.notes.at(2).why == "three");
  CHECK(mentions(heard.notes.at(4).why, "mesh_next"));
}

TEST_CASE_FIXTURE(ProgramBench, "a crash fails its item alone, and a fresh process carries on") {
  std::string why;
  SUBCASE("a signal") {
    use_antic("crash", 5000);
    why = "SIGSEGV";
  }
  SUBCASE("an exit") {
    use_antic("exit", 5000);
    why = "exit code 0";
  }
  spawn_ready();
  assign(1, {0, 10'000});
  assign(2, {4999, 5000});
  const Heard& heard = await_end(1);
  Values expected = counting(10'000, 1);
  expected[4999] = 0;
  CHECK((heard.values == expected));
  REQUIRE(heard.notes.size() == 1);
  CHECK(mentions(heard.notes.at(4999).why, why));
  CHECK(heard.output(4999, msg::Stream::err) == (why == "SIGSEGV" ? "last words\n" : ""));
  CHECK(await_end(2).notes.at(4999).failed);
  assign(3, {0, 2});
  CHECK((await_end(3).values == Values{1, 2}));
}

TEST_CASE_FIXTURE(ProgramBench, "a stuck item holds back neither earlier results nor a trim") {
  use_antic("hang", 100);
  spawn_ready();
  assign(1, {0, 1000});
  await_pids(1);
  CHECK((await_done(1, 99).values == counting(99, 1)));
  CHECK(as_text(peek(99, 3).bytes) == "far");
  CHECK(!peek(98).running);
  CHECK((trim(1, 5000) == Range{100, 1000}));
  folder.write("gate", "");
  CHECK((await_end(1).values == counting(100, 1)));
}

TEST_CASE_FIXTURE(ProgramBench, "an item that a trim gives up has never run") {
  use_antic("count");
  spawn_ready();
  std::int64_t calls = 0;
  for (std::uint64_t batch = 1; batch <= 100; ++batch) {
    assign(batch, {0, 100'000});
    if (batch % 2 == 0) await_done(batch, 1);
    const Range given = trim(batch, 100'000);
    const Heard& heard = await_end(batch);
    REQUIRE(heard.done.count() + length(given) == 100'000);
    REQUIRE((heard.values == counting(heard.values.size(), calls)));
    calls += std::ssize(heard.values);
  }
}

TEST_CASE_FIXTURE(ProgramBench, "an item that times out fails alone, even if it ignores SIGTERM") {
  SUBCASE("it dies") {
    use_antic("family", 3);
  }
  SUBCASE("it is stubborn") {
    use_antic("stubborn", 3);
  }
  spec.item_timeout_ms = 300;
  spec.grace_ms = 20;
  const Heard& heard = run(5);
  CHECK((heard.values == Values{1, 2, 0, 4, 5}));
  CHECK(heard.notes.at(2).why == "timed out after 300ms");
  CHECK(none_alive(await_pids(spec.setup == "family" ? 2 : 1)));
}

TEST_CASE_FIXTURE(ProgramBench, "an abort stops a stuck item, and the next batch runs") {
  use_antic("family", 3);
  spec.grace_ms = 600'000;
  spawn_ready();
  assign(1, {0, 5});
  assign(2, {5, 7});
  const auto pids = await_pids(2);
  tell(msg::WorkerAbort{.batch = 1});
  CHECK((await_end(1).values == Values{1, 2}));
  CHECK(none_alive(pids));
  CHECK((await_end(2).values == Values{6, 7}));
}

TEST_CASE_FIXTURE(ProgramBench, "an abort among short items keeps the process") {
  use_antic("none");
  spec.keep = Keep::count;
  settings.abort_courtesy = 1h;
  spawn_ready();
  assign(1, {0, 1ULL << 62U});
  await_done(1, 1);
  tell(msg::WorkerAbort{.batch = 1});
  await_end(1);
  assign(2, {0, 5});
  CHECK(await_end(2).done.count() == 5);
  CHECK(read("setups") == "none\n");
}

TEST_CASE_FIXTURE(ProgramBench, "SIGKILL from outside loses the item and does not fail it") {
  use_antic("hang", 3);
  spawn_ready();
  assign(1, {0, 5});
  ::kill(await_pids(1).front(), SIGKILL);
  const Heard& heard = await_end(1);
  CHECK((heard.values == Values{1, 2}));
  CHECK(heard.notes.empty());
  CHECK((heard.lost == only(2)));
}

TEST_CASE_FIXTURE(ProgramBench, "a program that cannot be used is refused with the reason") {
  const auto why = [&] {
    const auto refused = refusal();
    CHECK(refused.refusal == Refusal::unusable);
    return refused.why;
  };
  use_antic("failing setup");
  CHECK(why() == "the program's setup failed: no licence");
  CHECK(read("log") == "job 7 printed: loading\n");
  use_antic("crashing setup");
  CHECK(mentions(why(), "SIGSEGV (Segmentation fault); it last printed: loading"));
  use_program(folder.write("text", "echo\n"));
  CHECK(mentions(why(), "mine.so is a text file"));
  use_program(MESH_TEST_PROGRAMS "/no_entry.so");
  CHECK(mentions(why(), "mine.so lacks the entry point"));
}

TEST_CASE_FIXTURE(ProgramBench, "a worker retires while its program's setup hangs") {
  use_antic("hanging setup");
  spawn();
  const auto pids = await_pids(1);
  retire();
  CHECK(none_alive(pids));
}

TEST_CASE_FIXTURE(ProgramBench, "what a program prints goes to the log, up to a marked limit") {
  use_antic("flood", 1);
  settings.print_limit_bytes = 16;
  run(2);
  retire();
  CHECK(read("log") ==
        "job 7 printed: chatter\njob 7 printed: chatter\njob 7 has reached the limit on what it "
        "may print in one worker; the rest is dropped\n");
}

TEST_CASE_FIXTURE(ProgramBench, "a program that writes to its worker's socket is refused") {
  use_antic("junk", 1);
  spawn_ready();
  assign(1, {0, 1});
  CHECK(await<msg::WorkerRefused>().refusal == Refusal::unusable);
}

TEST_CASE("a batch takes nothing from shared memory that makes no sense") {
  const auto slot = std::make_unique<BatchSlot>();
  WorkerBatch batch({.batch = 1, .range = {10, 1'000'000}}, {.program = true});
  batch.offer(*slot, 1);
  slot->cursor = 12;
  SUBCASE("a cursor that went back") {
    slot->cursor = 9;
  }
  SUBCASE("more values than the ring holds") {
    slot->cursor = 900'000;
  }
  SUBCASE("more notes than the ring holds") {
    slot->notes_written = UINT64_MAX;
  }
  SUBCASE("a note that is no note") {
    slot->notes.write(0, Bytes{4, 0, 0, 0, 9, 9, 9, 9});
    slot->notes_written = 8;
  }
  SUBCASE("a note longer than what was written") {
    slot->notes.write(0, Bytes{255, 255, 255, 255});
    slot->notes_written = 8;
  }
  CHECK(batch.harvest().empty());
  CHECK(batch.corrupt());
}

TEST_CASE_FIXTURE(ProgramBench, "when its member goes, a worker ends what it runs by itself") {
  SUBCASE("a stuck program") {
    use_antic("family", 1);
  }
  SUBCASE("a command") {
    spec.shell = "trap '' TERM; echo $$ >>pids; setsid sleep 600 & echo $! >>pids; wait";
  }
  start.spec = encode(spec).copy();
  const auto process = std::get<0>(WorkerProcess::launch(settings, spec));
  WorkerBatch({.range = {0, 1}}, {}).offer(process->memory().slots[0], 1);
  Bytes frames;
  append_frame(frames, {.payload = msg::ProcessSetup{}});
  append_frame(frames, {.payload = start});
  Descriptor socket = process->take_socket();
  REQUIRE(write_all(socket.get(), frames));
  const auto pids = await_pids(2);
  socket.reset();
  eventually([&] { return none_alive(pids); });
}

}  // namespace
}  // namespace mesh::test
