// A worker that runs commands.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/descriptor.hpp"
#include "bench.hpp"
#include "exec/worker_memory.hpp"

namespace mesh::test::commands_test {

using msg::Refusal;
using msg::Stream;
using Values = std::vector<std::int64_t>;

const std::string until_gate = "until [ -e gate ]; do sleep 0.01; done";

/// Writes three ids to "pids": its own, one in another session, and an orphan that ignores SIGTERM.
const std::string family =
    "echo $PPID >worker; echo $$ >>pids; setsid sh -c 'echo $$ >>pids; exec sleep 600' & "
    "(sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' &); ";

TEST_CASE_FIXTURE(WorkerBench, "an item's output, ending and resource use are recorded") {
  spec.shell = R"(printf '\377\0\300'; echo oops >&2; case {} in 2) exit 3;; 3) kill -9 $$;; esac)";
  const Heard& heard = run(3);
  CHECK((heard.values == Values{0, 3, 128 + SIGKILL}));
  CHECK(heard.output(0) == std::string("\xff\0\xc0", 3));
  CHECK(heard.output(0, Stream::err) == "oops\n");
  CHECK(!heard.notes.at(0).failed);
  CHECK(heard.notes.at(0).wall_us > 0);
  CHECK(heard.notes.at(0).peak_rss_bytes > 0);
  CHECK(heard.notes.at(1).why == "exit code 3");
  CHECK(mentions(heard.notes.at(2).why, "SIGKILL"));
  retire();
}

TEST_CASE_FIXTURE(WorkerBench, "an item sees the job's variables and its own, and no others") {
  spec.command = {"env"};
  spec.env = {"A=1", "MESH_ITEM=9", "MESH_RANK=1", "MESH_DIR=/d", "A=2"};
  start.item_list = write_list(folder, {{"a", "b,c"}});
  CHECK(run(1).output(0) ==
        "MESH_DIR=/d\nA=2\nMESH_JOB=7\nMESH_MEMBER=alpha\nMESH_ITEM=1\nMESH_VALUE=a,\"b,c\"\n"
        "MESH_ATTEMPT=2\n");
}

TEST_CASE_FIXTURE(WorkerBench, "an item inherits nothing from the member") {
  const Descriptor leaked(::open("/dev/null", O_RDONLY));
  settings.descriptor_limit = 99;
  spec.shell = "cat; ulimit -n; pwd; ls /proc/$$/fd; [ $(cut -d' ' -f6 /proc/$$/stat) = $$ ]";
  const Heard& heard = run(1);
  CHECK(heard.output(0) == "99\n" + folder.path() + "\n0\n1\n2\n");
  CHECK(heard.values.at(0) == 0);

  const auto before = std::signal(SIGHUP, SIG_IGN);
  spec.command = {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"};
  CHECK(run(1).output(0) == "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
  std::signal(SIGHUP, before);
}

TEST_CASE_FIXTURE(WorkerBench, "a large output is spooled, and one past the limit is cut") {
  settings.output_limit_bytes = 100'000;
  start.item_list = write_list(folder, {{"16384"}, {"16385"}, {"100000"}, {"3000000"}});
  spec.shell = "seq 1000000 | head -c {}";
  const Heard& heard = run(4);
  const auto output = [&](std::uint64_t at) { return heard.notes.at(at).outputs.at(0); };
  CHECK(output(0).path.empty());
  CHECK(output(1).path.starts_with(spool.path()));
  CHECK(output(1).bytes.empty());
  CHECK(!output(2).cut);
  CHECK(output(3).cut);
  std::string expected;
  for (int line = 1; expected.size() < 100'000; ++line) expected += std::to_string(line) + "\n";
  for (std::uint64_t at = 0; at < 4; ++at) {
    CHECK((heard.output(at) == expected.substr(0, at < 2 ? 16384 + at : 100'000)));
  }
}

TEST_CASE_FIXTURE(WorkerBench, "outputs that outrun the shared memory wait for room") {
  spec.command = {"head", "-c", "16000", "/dev/zero"};
  const Heard& heard = run(60);
  for (std::uint64_t at = 0; at < 60; ++at) CHECK(heard.output(at).size() == 16000);
}

TEST_CASE_FIXTURE(WorkerBench, "modes nonzero and count keep nothing of a success") {
  spec.shell = "head -c 20000 /dev/zero; [ {} != 2 ]";
  for (const msg::Keep keep : {msg::Keep::nonzero, msg::Keep::count}) {
    spec.keep = keep;
    const Heard& heard = run(3);
    REQUIRE(heard.notes.size() == 1);
    CHECK(heard.sparse_values.size() == (keep == msg::Keep::nonzero ? 1 : 0));
    ::unlink(heard.notes.at(1).outputs.at(0).path.c_str());
    CHECK(spool_is_empty());
  }
}

TEST_CASE_FIXTURE(WorkerBench, "a running item can be peeked at, and its batches trimmed") {
  spec.shell = "[ {} = 2 ] || exit 0; printf hello; seq 9999 >&2; echo $$ >pids; " + until_gate;
  spawn_ready();
  assign(1, {0, 10});
  assign(2, {20, 30});
  await_pids(1);
  await_done(1, 1);
  eventually([&] { return as_text(peek(1, 1).bytes) == "ello"; });
  eventually([&] { return as_text(peek(1, 0, Stream::err).bytes).ends_with("\n9999\n"); });
  CHECK(peek(1).attempt == 2);
  CHECK(!peek(0).running);

  CHECK((trim(1, 3) == Range{7, 10}));
  CHECK((trim(1, 99) == Range{2, 7}));
  CHECK(is_empty(trim(1, 99)));
  CHECK(is_empty(trim(55, 1)));
  CHECK((trim(2, 99) == Range{20, 30}));
  CHECK(await_end(2).done.empty());
  assign(3, {40, 42});
  folder.write("gate", "");
  CHECK((await_end(1).done == RangeSet{{0, 2}}));
  CHECK(await_end(3).done.count() == 2);
  CHECK(!peek(41).running);
}

TEST_CASE_FIXTURE(WorkerBench, "an abort leaves no survivor, and the next batch runs") {
  spec.shell = "[ {} = 1 ] || exit 0; head -c 20000 /dev/zero; " + family + "wait";
  spec.grace_ms = 50;
  spawn_ready();
  assign(1, {0, 5});
  assign(2, {5, 7});
  const auto pids = await_pids(3);
  tell(msg::WorkerAbort{.batch = 1});
  CHECK(await_end(1).done.empty());
  CHECK(none_alive(pids));
  CHECK(spool_is_empty());
  CHECK(await_end(2).done.count() == 2);
}

TEST_CASE_FIXTURE(WorkerBench, "an aborted item that traps the signal and exits 0 has no result") {
  spec.shell = "trap 'echo bye >said; exit 0' INT; echo $$ >pids; " + until_gate;
  spec.signal = SIGINT;
  spec.grace_ms = 600'000;
  spawn_ready();
  assign(1, {0, 2});
  await_pids(1);
  retire();
  CHECK(await_end(1).done.empty());
  CHECK(read("said") == "bye\n");
}

TEST_CASE_FIXTURE(WorkerBench, "an item that prints without end is stopped by its timeout") {
  spec.shell = "trap '' TERM; exec yes";
  spec.item_timeout_ms = 20;
  spec.grace_ms = 20;
  settings.output_limit_bytes = 20'000;
  const Heard& heard = run(2);
  CHECK(heard.notes.at(1).failed);
  CHECK(heard.notes.at(1).why == "timed out after 20ms");
  CHECK(heard.output(1).size() <= 20'000);
}

TEST_CASE_FIXTURE(WorkerBench, "an item ends though its children hold its stdout") {
  spec.shell = family + until_gate + "; echo done";
  spec.grace_ms = 600'000;
  spawn_ready();
  assign(1, {0, 1});
  const auto pids = await_pids(3);
  folder.write("gate", "");
  CHECK(await_end(1).output(0) == "done\n");
  CHECK(none_alive(pids));
}

TEST_CASE_FIXTURE(WorkerBench, "a killed worker loses one item, and spares the worker beside it") {
  spec.shell = "echo $$ >pids; " + until_gate;
  spawn_ready();
  assign(9, {0, 1});
  await_pids(1);
  spec.shell = "[ {} = 3 ] || exit 0; head -c 20000 /dev/zero; " + family + "wait";
  spawn_ready();
  assign(1, {0, 5});
  assign(2, {5, 7});
  auto pids = await_pids(4);
  pids.erase(pids.begin());
  ::kill(std::stoi(read("worker")), SIGKILL);
  const Heard& heard = await_end(1);
  CHECK(none_alive(pids));
  CHECK((heard.done == RangeSet{{0, 2}}));
  CHECK((heard.lost == only(2)));
  CHECK(spool_is_empty());
  CHECK(await_end(2).done.count() == 2);
  folder.write("gate", "");
  CHECK((await_end(9).values == Values{0}));
}

TEST_CASE_FIXTURE(WorkerBench, "a worker that is destroyed leaves no process") {
  spec.shell = family + "wait";
  spawn_ready();
  assign(1, {0, 1});
  auto pids = await_pids(3);
  pids.push_back(std::stoi(read("worker")));
  halt();
  CHECK(none_alive(pids));
}

TEST_CASE_FIXTURE(WorkerBench, "a mistyped command is one refusal, and a check runs nothing") {
  spec.command = {"gzpi", "{}"};
  const auto refused = refusal();
  CHECK(refused.refusal == Refusal::missing);
  CHECK(mentions(refused.why, "command not found"));
  spec.command = {"true"};
  start.check_only = true;
  start.item_list = folder / "not fetched";
  spawn_ready();
  CHECK(await<msg::Exited>().failure.empty());
}

TEST_CASE_FIXTURE(WorkerBench, "an item that cannot be started fails alone, with the reason") {
  ::chmod(folder.write("bare", "echo no first line").c_str(), 0755);
  folder.write("plain", "#!/bin/sh\n");
  start.item_list = write_list(folder, {{"gzpi", ""},
                                        {"./plain", ""},
                                        {"true", std::string(1, '\0')},
                                        {"true", std::string(200'000, 'x')},
                                        {"./bare", ""}});
  spec.columns = {"tool", "word"};
  spec.command = {"{tool}", "{word}"};
  const Heard& heard = run(5);
  CHECK((heard.values == Values{127, 126, 126, 126, 0}));
  CHECK(mentions(heard.notes.at(1).why, "run bit"));
  CHECK(mentions(heard.notes.at(2).why, "NUL"));
  CHECK(mentions(heard.notes.at(3).why, "128KiB"));
  CHECK(heard.output(4) == "no first line\n");
}

TEST_CASE_FIXTURE(WorkerBench, "a host's shortage or loss is a refusal, and no item's failure") {
  spec.command = {"head", "-c", "20000", "/dev/zero"};
  Refusal expected = Refusal::no_room;
  std::string words;
  SUBCASE("descriptors") {
    settings.descriptor_limit = 8;
    words = "ulimit -n is 8";
  }
  SUBCASE("the folder") {
    spec.cwd = folder / "brief";
    ::mkdir(spec.cwd.c_str(), 0700);
    expected = Refusal::missing;
    words = "no such folder";
  }
  spawn_ready();
  ::rmdir((folder / "brief").c_str());
  assign(1, {0, 3});
  const auto refused = await<msg::WorkerRefused>();
  CHECK(refused.refusal == expected);
  CHECK(mentions(refused.why, words));
}

TEST_CASE_FIXTURE(WorkerBench,
                  "an item whose output cannot be kept runs to its end once, and fails") {
  spec.shell = "head -c 200000 /dev/zero; echo ran >> runs";
  settings.spool = folder / "gone";
  spawn_ready();
  assign(1, {0, 3});
  const msg::Run run = await<msg::WorkerResults>().runs.at(0);
  CHECK(run.range == only(0));
  CHECK(run.notes.at(0).failed);
  CHECK(mentions(run.notes.at(0).why, settings.spool));
  CHECK(run.notes.at(0).outputs.at(0).cut);
  CHECK(run.notes.at(0).outputs.at(0).bytes.size() == max_inline_output_bytes);
  CHECK(await<msg::WorkerRefused>().refusal == Refusal::no_room);
  CHECK(read("runs") == "ran\n");
}

TEST_CASE_FIXTURE(WorkerBench,
                  "a success that is only counted needs no spool, and its use counts") {
  spec.command = {"head", "-c", "200000", "/dev/zero"};
  spec.keep = msg::Keep::count;
  settings.spool = folder / "gone";
  spawn_ready();
  assign(1, {0, 1});
  const msg::Run run = await<msg::WorkerResults>().runs.at(0);
  CHECK(run.notes.empty());
  CHECK(run.other_peak_rss_bytes > 0);
}

TEST_CASE_FIXTURE(WorkerBench, "a worker leaves the member its spare descriptors") {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit before = limit;
  limit.rlim_cur = 64;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  spec.command = {"true"};
  spawn_ready();
  std::vector<Descriptor> taken;
  while (Descriptor one{::open("/dev/null", O_RDONLY | O_CLOEXEC)}) taken.push_back(std::move(one));
  taken.resize(taken.size() - settings.spare_descriptors);
  const auto refused = refusal();
  ::setrlimit(RLIMIT_NOFILE, &before);
  CHECK(refused.refusal == Refusal::no_room);
  CHECK(mentions(refused.why, "ulimit -n is 64"));
}

}  // namespace mesh::test::commands_test
