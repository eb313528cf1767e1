// Programs built with MPICH as gangs, and the refusal of Open MPI's. Ranks spin, so gangs are
// small.
#include <fmt/core.h>

#include "hosts.hpp"

namespace mesh::test {
namespace {

const std::string primes = built("examples/mpi_primes");

/// Hosts that share one kernel would otherwise pass messages through memory.
const Words over_tcp{"--env", "UCX_TLS=tcp,self"};

std::string primes_line(int ranks) {
  return fmt::format("9592 primes below 100000, world size {}\n", ranks);
}

void must_run(Story& story, const std::string& script) {
  const Ended ended = story.shell(script);
  REQUIRE_MESSAGE(ended.code == 0, ended.err);
}

/// Builds ./program, which runs `body` after MPI_Init.
void build_mpi(Story& story, const std::string& body) {
  story.write("program.c", R"(
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      int rank, size;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
    )" + body + "\nreturn MPI_Finalize();}\n");
  must_run(story, "mpicc.mpich program.c -o program");
}

/// Runs a gang that must fail, and checks the reason and that a rank has this result.
void check_fails(Story& story, const Words& command, std::int64_t result, const char* reason) {
  const Ended ended = story.mesh(Words{"run", "-n", "2"} + command);
  INFO(ended.err);
  CHECK(ended.code == 1);
  CHECK(mentions(ended.err, reason));
  const Numbers results = numbers_of(story.results(story.newest_job()), "result");
  CHECK(std::ranges::count(results, result) > 0);
}

Words sorted(Words lines) {
  std::ranges::sort(lines);
  return lines;
}

const std::string print_sum = R"(
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d, sum %d\n", rank, size, sum);)";

/// Builds a program that names a library as Open MPI's is named.
void build_stand_in(Story& story, const std::string& program) {
  story.write("library.c", "int MPI_Init(void) { return 0; }\n");
  story.write("main.c", "int MPI_Init(void);\nint main(void) { return MPI_Init(); }\n");
  must_run(story,
           "cc -shared -fPIC -Wl,-soname,libmpi.so.40 library.c -o libmpi.so.40 &&"
           "cc main.c libmpi.so.40 -Wl,-rpath,$PWD -o " +
               program);
}

TEST_CASE("an MPI program on one member is one world") {
  Story story;
  story.add("a", {"--cpus", "3"});
  CHECK(story.output({"run", "-n", "3", "--", primes, "100000", "3"}) == primes_line(3));
  CHECK(story.output({"run", "-n", "1", "--", primes, "100000"}) == primes_line(1));
}

TEST_CASE("an MPI program across members is one world, and knows which ranks share a member") {
  Story story;
  story.add("a", {"--cpus", "2"});
  story.add("b", {"--cpus", "1"});
  build_mpi(story, R"(
    MPI_Comm node;
    int neighbours, sum;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%s: %d of %d, sum %d\n", argv[1], neighbours, size, sum);)");

  const std::string out = story.output({"run", "-n", "3", "--shell", "./program $MESH_MEMBER"});
  CHECK(sorted(lines_of(out)) == Words{"a: 2 of 3, sum 3", "a: 2 of 3, sum 3", "b: 1 of 3, sum 3"});
}

TEST_CASE("a rank goes on after MPI_Finalize, and its own exit code counts") {
  Story story;
  story.add("a", {"--cpus", "2"});
  const std::string program = "'" + primes + "' 100000 && ";
  CHECK(story.output({"run", "-n", "2", "-k", "--shell", program + "echo after {}"}) ==
        primes_line(2) + "after 0\nafter 1\n");
  check_fails(story, {"--shell", program + "exit $((MESH_RANK * 5))"}, 5, "exit code 5");
}

TEST_CASE("MPICH's ranks share one survey of their host, unless the job steers hwloc itself") {
  Story story;
  story.add("a", {"--cpus", "2"});
  build_mpi(story, R"(system("grep -c 'type=.Machine.' ${HWLOC_XMLFILE:-/dev/null}");)");
  CHECK(story.output({"run", "-n", "1", "--", "./program"}) == "1\n");
  CHECK(story.output({"run", "-n", "2", "--", "./program"}) == "1\n1\n");
  CHECK(story.output({"run", "-n", "1", "--env", "HWLOC_HIDE_ERRORS=2", "--", "./program"}) ==
        "0\n");
  CHECK(story.output({"run", "-n", "1", "--shell", "echo \"[$HWLOC_XMLFILE]\""}) == "[]\n");
}

TEST_CASE("a change of leader disturbs no MPI gang") {
  Story story;
  story.add_three();
  const std::string leader = story.await_leader();
  story.output({"cordon", leader});
  std::string script;
  SUBCASE("while one rank waits in MPI_Init for the other") {
    build_mpi(story, print_sum);
    script = note_start + "test $MESH_RANK = 0 || " + wait_at_gate + "exec ./program";
  }
  SUBCASE("between MPI_Init and the first message") {
    story.write("hold", held);
    build_mpi(story, "system(\"sh hold\");" + print_sum);
    script = "exec ./program";
  }
  const std::string id = story.submit({"-n", "2", "--shell", script});
  story.await_starts(2);
  story.kill(leader);
  CHECK(story.await_leader() != leader);
  story.open_gate();

  story.await_job(id, "done");
  CHECK(story.output({"logs", id}) == "rank 0 of 2, sum 1\nrank 1 of 2, sum 1\n");
  CHECK(story.starts().size() == 2);
}

TEST_CASE("MPI_Abort ends the gang with its code") {
  Story story;
  story.add("a", {"--cpus", "2"});
  build_mpi(story, "if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 7); MPI_Barrier(MPI_COMM_WORLD);");
  check_fails(story, {"--", "./program"}, 7, "MPI aborted with code 7");
}

TEST_CASE("a rank that leaves MPI's others waiting fails the gang, and says how") {
  Story story;
  story.add("a", {"--cpus", "2"});
  build_mpi(story, "if (rank == 1) return 0; MPI_Barrier(MPI_COMM_WORLD);");
  std::string script = "./program";
  const char* reason = "without calling MPI_Finalize";
  SUBCASE("after MPI_Init") {}
  SUBCASE("before MPI_Init") {
    script = "test $MESH_RANK = 0 || ./program";
    reason = "rank 0, which has exited";
  }
  check_fails(story, {"--shell", script}, 1, reason);
}

TEST_CASE("an Open MPI program is refused at the submit, or else where its rank starts") {
  Story story;
  story.add("a", {"--cpus", "2"});
  build_stand_in(story, "open0");
  const Words reasons{"Open MPI", "libmpi.so.40", "PMIx", "mpicc.mpich"};
  story.check_refused({"run", "-n", "2", "--", "./open0"}, reasons);
  story.check_refused({"submit", "-n", "2", "--send", "open0", "--", "./open0"}, reasons);
  CHECK(story.mesh({"run", "--", "./open0"}).code == 0);

  // Only a member learns which file this names.
  must_run(story, "cp open0 open1");
  check_fails(story, {"--", "./open{}"}, 126, "built with Open MPI");
}

TEST_CASE("ranks get the setting that stops Open MPI behind a script, unless the job has its own") {
  Story story;
  story.add("a", {"--cpus", "2"});
  const Words show{"--shell", "echo \"[$OMPI_MCA_hook]\""};
  CHECK(occurrences(story.output(Words{"run", "-n", "2"} + show), "PMIx") == 2);
  CHECK(story.output(Words{"run", "-n", "2", "--env", "OMPI_MCA_hook="} + show) == "[]\n[]\n");
  CHECK(story.output(Words{"run"} + show) == "[]\n");
}

TEST_SUITE("needs-namespaces") {
  TEST_CASE("an unchanged MPI program on three hosts is one world") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_voters({"a", "b", "c"});
    build_mpi(hosts, print_sum);
    CHECK(hosts.output({"run", "-n", "3", "-k", "--", "./program"}) ==
          "rank 0 of 3, sum 3\nrank 1 of 3, sum 3\nrank 2 of 3, sum 3\n");
  }

  TEST_CASE("with mpich_finalize preloaded, a rank that ends first over TCP strands no other") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_on_host("a");
    hosts.add_on_host("b");
    // Rank 1 answers rank 0's last flush before it asks for its own.
    build_mpi(hosts, print_sum + R"(
      for (int turn = 0, has_mail; rank == 1 && turn < 300; ++turn) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &has_mail, MPI_STATUS_IGNORE);
        usleep(1000);
      })");
    must_run(hosts, "mpicc.mpich -shared -fPIC '" MESH_SOURCE
                    "/examples/mpich_finalize.c' -o mpich_finalize.so");
    CHECK(hosts.output(Words{"run", "-n", "2", "-k"} + over_tcp +
                       Words{"--send", "program", "--send", "mpich_finalize.so", "--", "env",
                             "LD_PRELOAD=./mpich_finalize.so", "./program"}) ==
          "rank 0 of 2, sum 1\nrank 1 of 2, sum 1\n");
  }

  TEST_CASE("ranks on three hosts meet at the master's address and port") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_voters({"a", "b", "c"});
    hosts.write("meet.pl", R"(use IO::Socket::INET;
      my $place = "$ENV{MESH_MASTER_ADDR}:$ENV{MESH_MASTER_PORT}";
      if ($ENV{MESH_RANK} == 0) {
        my $door = IO::Socket::INET->new(LocalAddr => $place, Listen => 2) or die "$!";
        my @peers = map { scalar $door->accept } 1 .. 2;
        print $door->sockhost, "\n", map { $_->peerhost . "\n" } @peers;
      } else {
        select(undef, undef, undef, 0.01) until IO::Socket::INET->new($place);
      })");
    const Words met = lines_of(hosts.output({"run", "-n", "3", "--", "perl", "meet.pl"}));
    const Network& network = hosts.network;
    CHECK(sorted(met) == Words{network.address("a"), network.address("b"), network.address("c")});
  }

  TEST_CASE("an MPI program on three hosts finishes from its checkpoint after a member is killed") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_voters({"a", "b", "c"});
    hosts.add_on_host("d");
    // The ranks find this `mesh` first. It holds rank 1 after the second round, so that the others
    // are waiting for it inside MPI when it dies.
    hosts.write("mesh", fmt::format("#!/bin/sh\n'{}' \"$@\" || exit\n"
                                    "test $2 = round-2 || exit 0\n{}test $MESH_RANK != 1 || {}",
                                    built("bin/mesh"), note_start, wait_at_gate));
    must_run(hosts, "chmod +x mesh");
    const std::string script =
        "echo $MESH_ATTEMPT >> attempts; PATH=$PWD:$PATH exec '" + primes + "' 100000 4";
    const std::string id = hosts.submit(over_tcp + Words{"-n", "3", "--shell", script});
    const std::vector<Start> starts = hosts.await_starts(3);
    CHECK(starts[0].member != starts[1].member);
    CHECK(starts[1].member != starts[2].member);
    CHECK(starts[2].member != starts[0].member);

    hosts.kill(std::ranges::find(starts, 1, &Start::item)->member);
    hosts.await_job(id, "done");
    CHECK(hosts.output({"logs", id}) == "resumed after round 2\n" + primes_line(3));
    CHECK(lines_of(hosts.read("attempts")) == Words(6, "1"));
  }
}

}  // namespace
}  // namespace mesh::test
