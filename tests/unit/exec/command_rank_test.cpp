// A command's rank under a real worker: its variables, streams, PMI socket and endings.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "rank_bench.hpp"

namespace mesh::test {
namespace {

Bytes bytes_of(std::string_view text) {
  return to_bytes(as_bytes(text));
}

TEST_CASE("a rank knows who it is, and each life learns that anew") {
  CommandRankBench bench(
      "echo {} $MESH_RANK $MESH_RANKS $MESH_LOCAL_RANK $MESH_LOCAL_RANKS $MESH_LAUNCH "
      "$MESH_MASTER_ADDR:$MESH_MASTER_PORT ${MESH_CHECKPOINT-fresh};"
      "echo $PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS >&2; exit 3");
  bench.spec.env.insert(bench.spec.env.end(), {"MESH_CHECKPOINT=stale", "PMI_RANK=9"});
  bench.begin.rank = 2;
  bench.begin.local_rank = 1;
  bench.begin.local_ranks = 3;
  CHECK(bench.live().out == "2 2 4 1 3 1 127.0.0.1:4242 fresh\n");
  CHECK(bench.life.err == "2 4 1 3\n");
  CHECK(bench.life.value == 3);
  CHECK(bench.life.note.outputs.empty());
  bench.begin.master_port = 7;
  CHECK(bench.live().out == "2 2 4 1 3 2 127.0.0.1:7 fresh\n");
}

TEST_CASE("a job that a rank submits inherits nothing of the rank") {
  CommandRankBench rank("env");
  WorkerBench job;
  const std::string variables = rank.live().out;
  job.spec.env.clear();
  for (std::size_t at = 0; at < variables.size(); at = variables.find('\n', at) + 1) {
    job.spec.env.push_back(variables.substr(at, variables.find('\n', at) - at));
  }
  job.spec.env.insert(job.spec.env.end(),
                      {"HWLOC_XMLFILE=/spool/mpich-topology.xml", "HWLOC_THISSYSTEM=1"});
  job.spec.command = {"sh", "-c",
                      "env | cut -d= -f1 | grep -E 'MESH|PMI|MPI|HWLOC' | sort | xargs"};
  CHECK(job.run(1).output(0) == "MESH_ATTEMPT MESH_ITEM MESH_JOB MESH_MEMBER MESH_VALUE\n");
}

TEST_CASE("the port that a worker prepares can be listened on") {
  CommandRankBench bench("true");
  bench.spawn_ready();
  bench.tell(msg::RankPrepare{});
  const std::uint16_t port = bench.await<msg::RankPrepared>().port;
  REQUIRE(port != 0);
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  CHECK(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
}

TEST_CASE("a rank that has no room waits, and all that it prints comes before its result") {
  constexpr std::size_t room = 256 * 1024;
  CommandRankBench bench("(read go <&3; echo asked >&3) & head -c 3000000 /dev/zero; touch done");
  bench.begin_life();
  bench.hear_until([&] { return bench.life.out.size() >= room; });
  bench.tell(msg::RankPmi{.bytes = bytes_of("go\n")});
  bench.hear_until([&] { return bench.life.pmi == "asked\n"; });
  CHECK(bench.life.out.size() < room + 65536);
  CHECK(::access((bench.folder / "done").c_str(), F_OK) != 0);
  // Its last bytes are beyond the room, and get out when it ends.
  bench.tell(msg::RankPrintRoom{.limit = 2'990'000});
  CHECK(bench.await_ending().out.size() == 3'000'000);
  CHECK(bench.life.value == 0);
}

TEST_CASE("mail that follows a RankBegin at once reaches that life and no other") {
  CommandRankBench bench("read word <&$PMI_FD; echo $word; echo cmd=bye >&$PMI_FD");
  for (const std::string word : {"first\n", "second\n"}) {
    bench.begin_life();
    bench.tell(msg::RankPmi{.bytes = bytes_of(word)});
    CHECK(bench.await_ending().out == word);
    CHECK(bench.life.pmi == "cmd=bye\n");
    bench.tell(msg::RankPmi{.bytes = bytes_of("late\n")});
    bench.tell(msg::RankFail{.value = 1, .why = "late"});
  }
}

TEST_CASE("stdin goes to rank 0 of a gang with a follower") {
  CommandRankBench bench("wc -c");
  bench.spec.follower = 5;
  bench.begin_life();
  bench.tell(msg::RankInput{.bytes = Bytes(200'000, 'x')});
  bench.tell(msg::RankInput{.bytes = bytes_of("end"), .ends = true});
  CHECK(bench.await_ending().out == "200003\n");
  CHECK(bench.life.input.total == 200'003);
  bench.begin.rank = 1;
  CHECK(bench.live().out == "0\n");
}

TEST_CASE("a rank that closes its stdin says so, and goes on") {
  CommandRankBench bench("exec <&-; echo closed; read go <&3");
  bench.spec.follower = 5;
  bench.begin_life();
  bench.await_out("closed");
  bench.tell(msg::RankInput{.bytes = bytes_of("unread")});
  bench.hear_until([&] { return bench.life.input.closed; });
  CHECK(bench.life.input.total == 0);
  bench.tell(msg::RankPmi{.bytes = bytes_of("\n")});
  CHECK(bench.await_ending().value == 0);
}

TEST_CASE("a signal reaches the rank") {
  CommandRankBench bench("trap 'echo heard; exit 7' HUP; echo up; while :; do sleep 0.01; done");
  bench.begin_life();
  bench.await_out("up");
  bench.tell(msg::RankSignal{.signal = SIGHUP});
  CHECK(bench.await_ending().out == "up\nheard\n");
  CHECK(bench.life.value == 7);
}

TEST_CASE("a rank that is failed loses all its processes, even if its worker is stopped") {
  CommandRankBench bench("setsid sleep 600 & echo $! >pids; echo $$ >>pids; echo up; wait");
  bench.settings.obedience = 500ms;
  bench.begin_life();
  bench.await_out("up");
  const std::vector<pid_t> ids = bench.await_pids(2);
  SUBCASE("its worker obeys") {}
  SUBCASE("its worker is stopped") {
    ::kill(parent_of(ids[1]), SIGSTOP);
  }
  bench.tell(msg::RankFail{.value = 42, .why = "called MPI_Abort"});
  CHECK(bench.await_ending().value == 42);
  CHECK(bench.life.note.why == "called MPI_Abort");
  CHECK(none_alive(ids));
}

TEST_CASE("what an aborted rank prints in its grace period gets out, and it has no result") {
  CommandRankBench bench("trap 'echo warned; exit' USR2; echo up; while :; do sleep 0.01; done");
  bench.begin_life();
  bench.await_out("up");
  bench.tell(msg::WorkerAbort{.batch = 1, .signal = SIGUSR2, .grace_ms = 600'000});
  CHECK(bench.await_ending().out == "up\nwarned\n");
  CHECK(!bench.life.value);
}

TEST_CASE("a life whose worker is killed is lost, and the next gets a new one") {
  CommandRankBench bench(
      "echo launch $MESH_LAUNCH; [ $MESH_LAUNCH = 2 ] || { echo $$ >pids; exec sleep 600; }");
  bench.begin_life();
  bench.await_out("launch 1");
  const std::vector<pid_t> ids = bench.await_pids(1);
  ::kill(parent_of(ids[0]), SIGKILL);
  CHECK(bench.await_ending().lost);
  CHECK(none_alive(ids));
  CHECK(bench.live().out == "launch 2\n");
}

TEST_CASE("a rank's timeout holds for each life") {
  CommandRankBench bench("sleep 600");
  bench.spec.item_timeout_ms = 50;
  bench.spec.signal = SIGTERM;
  CHECK(mentions(bench.live().note.why, "timed out"));
  CHECK(mentions(bench.live().note.why, "timed out"));
}

}  // namespace
}  // namespace mesh::test
