// A gang's output, input and signals, between real ranks and `mesh run`, `logs` and `signal`.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "shared_host.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

constexpr std::uint64_t mib = 1U << 20U;

Words sorted(std::string_view text) {
  Words lines = lines_of(text);
  std::ranges::sort(lines);
  return lines;
}

/// On a slow host `mesh run` also says why the gang has yet to start.
std::string without_waits(std::string_view err) {
  std::string rest;
  for (const std::string& line : lines_of(err)) {
    if (!line.starts_with("mesh: job ") || !mentions(line, " waits")) rest += line + "\n";
  }
  return rest;
}

/// What one rank has in tagged output.
std::string part_of(std::string_view text, int rank) {
  const std::string tag = std::to_string(rank) + "\t";
  std::string part;
  for (const std::string& line : lines_of(text)) {
    if (line.starts_with(tag)) part += line.substr(tag.size()) + "\n";
  }
  return part;
}

std::string seq(int last) {
  std::string lines;
  for (int number = 1; number <= last; ++number) lines += std::to_string(number) + "\n";
  return lines;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
    from.reset(ends[0]);
    to.reset(ends[1]);
  }

  /// How many bytes come until its end.
  std::uint64_t drain() {
    to.reset();
    std::uint64_t total = 0;
    std::string block(mib, '\0');
    for (ssize_t got = 0; (got = ::read(from.get(), block.data(), block.size())) > 0;) {
      total += static_cast<std::uint64_t>(got);
    }
    return total;
  }

  Descriptor from;
  Descriptor to;
};

struct Streams : Story {
  Streams() { add("a", {"--cpus", "3"}); }

  static void await_output(const Process& process, const std::string& words, std::size_t count) {
    eventually("it prints " + words, [&] { return occurrences(process.out(), words) >= count; });
  }

  /// Two ranks that each print this many MiB, and add a line to `progress` for every one.
  Launch flood(int mibs, const Pipe& pipe) {
    Launch launch = client({"run", "-n", "2", "--shell",
                            "for i in $(seq " + std::to_string(mibs) +
                                "); do yes 123456789abcdef | head -c 1M; echo >> progress; done"});
    launch.out = pipe.to.get();
    return launch;
  }
};

TEST_CASE_FIXTURE(Streams, "ranks' lines come live, whole and apart, and stay for logs") {
  Process gang(
      client({"run", "-n", "3", "--tag", "--shell",
              "echo out; printf half; echo err >&2\n" + wait_at_gate + "printf ' whole\\nlast'"}));
  await_output(gang, "out\n", 3);
  eventually("stderr comes", [&] { return occurrences(gang.err(), "\terr\n") == 3; });
  const std::string id = newest_job();
  CHECK(output({"logs", id, "--tag"}) == "0\tout\n1\tout\n2\tout\n");
  Process tail(client({"logs", "-f", id, "--item", "1"}));
  await_output(tail, "out\n", 1);
  open_gate();

  const Ended ended = gang.wait();
  CHECK(ended.code == 0);
  const std::string own = "out\nhalf whole\nlast";
  for (const int rank : {0, 1, 2}) CHECK(part_of(ended.out, rank) == own + "\n");
  CHECK(sorted(without_waits(ended.err)) == Words{"0\terr", "1\terr", "2\terr", "job " + id});
  CHECK(tail.wait().out == own);
  CHECK(output({"logs", id}) == own + own + own);
  CHECK(output({"logs", id, "--stderr", "--item", "2", "--tag"}) == "2\terr\n");
  CHECK(Json::parse(output({"logs", id, "--stderr", "--item", "2", "--json"}))["stderr"].text() ==
        "err\n");
  output({"forget", id});
  CHECK(mesh({"logs", id}).code == 2);
}

TEST_CASE_FIXTURE(Streams, "binary input and output are exact, and -k prints in rank order") {
  REQUIRE(shell("head -c 3000000 /dev/urandom > in; head -c 2500000 /dev/zero >> in").code == 0);
  Launch launch = client({"run", "-n", "2", "cat"});
  launch.input = read("in");
  CHECK((run(launch).out == launch.input));
  CHECK((output({"logs", newest_job()}) == launch.input));
  CHECK((output({"run", "-n", "3", "-k", "--shell", "echo {}; seq 100000"}) ==
         "0\n" + seq(100000) + "1\n" + seq(100000) + "2\n" + seq(100000)));
  CHECK(output({"logs", complete({"-n", "2", "wc", "-c"})}) == "0\n0\n");
}

TEST_CASE_FIXTURE(Streams, "a later launch reads its input again, after a line that says why") {
  const Ended ended =
      shell("echo question | mesh run -n 1 --attempts 2 --shell 'cat; [ $MESH_ATTEMPT = 2 ]' 2>&1");
  CHECK(ended.code == 0);
  const Words lines = lines_of(ended.out);
  REQUIRE_MESSAGE(lines.size() == 5, ended.out);
  CHECK(lines[1] == "question");
  CHECK(mentions(lines[2], "rank 0 failed"));
  CHECK(mentions(lines[3], "start again"));
  CHECK(lines[4] == "question");
}

TEST_CASE_FIXTURE(Streams, "a gang that fails ends with what its rank said, and a summary") {
  const Ended ended =
      mesh({"run", "-n", "2", "--shell", "[ {} = 0 ] && sleep 600; echo boom >&2; exit 3"});
  CHECK(ended.code == 1);
  CHECK(lines_of(without_waits(ended.err)).at(1) == "boom");
  CHECK(mentions(ended.err, "0 of 2 ranks done"));
  CHECK(mentions(ended.err, "rank 1: exit code 3"));
}

TEST_CASE_FIXTURE(Streams, "a blocked reader stops the ranks, grows no memory and loses nothing") {
  Pipe pipe;
  Process gang(flood(48, pipe));
  await_lines("progress", 2);
  // It is stopped for longer than a silent follower is waited for.
  CHECK_FALSE(gang.ends_within(2s));
  gang.signal(SIGSTOP);
  CHECK_FALSE(gang.ends_within(11s));
  gang.signal(SIGCONT);
  CHECK(read("progress").size() < 10);
#ifndef __SANITIZE_ADDRESS__  // whose command is larger than this from its start
  CHECK(rss_bytes(gang.pid()) < 48 * mib);
#endif
  CHECK(pipe.drain() == 96 * mib);
  CHECK(gang.wait().code == 0);

  const Ended kept = shell("mesh logs " + newest_job() + " | wc -c");
  CHECK(mentions(kept.err, "has been dropped"));
  CHECK(std::stoull(kept.out) > 60 * mib);
  CHECK(std::stoull(kept.out) < 66 * mib);
}

TEST_CASE_FIXTURE(Streams, "a follower that is killed, or whose reader leaves, stops no gang") {
  Pipe pipe;
  Process gang(flood(8, pipe));
  await_lines("progress", 2);
  gang.signal(SIGKILL);
  await_job(newest_job(), "done");

  const Ended head = shell("mesh run -n 2 seq 2000000 | head -1");
  CHECK(head.out == "1\n");
  CHECK(lines_of(without_waits(head.err)).size() == 1);
  await_job(newest_job(), "done");
  const Ended logs = shell("mesh logs " + newest_job() + " | head -1");
  CHECK(logs.out == "1\n");
  CHECK(logs.err.empty());
}

TEST_CASE_FIXTURE(Streams, "a lost follower's input ends") {
  REQUIRE(shell("mkfifo keys").code == 0);
  Launch launch = client({"run", "-n", "1", "--shell", "echo ready; cat"});
  launch.argv = Words{"sh", "-c", "exec \"$@\" 0<>keys", "sh"} + launch.argv;
  Process gang(launch);
  await_output(gang, "ready", 1);
  REQUIRE(shell("echo typed > keys").code == 0);
  await_output(gang, "typed", 1);
  gang.signal(SIGHUP);
  await_job(newest_job(), "done");
}

TEST_CASE_FIXTURE(Streams, "signals reach every rank once, and so does a cancel's") {
  const std::string script =
      "for s in USR1 USR2 QUIT HUP; do trap \"echo $s\" $s; done\n"
      "trap 'printf bye; exit' TERM; echo ready\n"
      "while :; do (ulimit -c 0; exec sleep 0.05); done 2>/dev/null";
  Process gang(client({"run", "-n", "2", "--tag", "--shell", script}));
  await_output(gang, "ready", 2);
  for (const auto& [number, name] :
       {std::pair{SIGUSR1, "USR1"}, std::pair{SIGUSR2, "USR2"}, std::pair{SIGQUIT, "QUIT"}}) {
    gang.signal(number);
    await_output(gang, name, 2);
  }
  const std::string id = newest_job();
  output({"signal", id, "hup"});
  await_output(gang, "HUP", 2);
  gang.signal(SIGINT);
  const Ended ended = gang.wait();
  CHECK(ended.code == 130);
  for (const int rank : {0, 1}) {
    CHECK(part_of(ended.out, rank) == "ready\nUSR1\nUSR2\nQUIT\nHUP\nbye\n");
  }
  CHECK(mentions(mesh({"signal", id, "USR1"}).err, "not running"));
  check_refused({"signal", id, "LOUD"}, {"not a signal"});
  check_refused({"signal", complete({"true"}), "USR1"}, {"not a gang"});
}

TEST_CASE_FIXTURE(Story,
                  "an election in the middle of output and input loses and repeats nothing") {
  for (const char* name : {"a", "b", "c"}) add(name, {"--cpus", "1"});
  await_voters(3);
  const std::string leader = await_leader();
  Words others = running_members();
  std::erase(others, leader);
  const std::string script =
      "{ [ {} = 0 ] && cat || seq 200000; } | while read -r n; do echo $n\n"
      "case $n in *00) [ -e killed ] || sleep 0.02; esac; done";
  Launch launch =
      client({"run", "-n", "2", "--tag", "--on", others[0], "--on", others[1], "--shell", script},
             others[0]);
  launch.input = seq(200000);
  Process gang(launch);
  eventually("output comes", [&] { return mentions(gang.out(), "0\t500\n"); });
  kill(leader);
  write("killed", "");
  const Ended ended = gang.wait();
  CHECK(ended.code == 0);
  CHECK((part_of(ended.out, 0) == launch.input));
  CHECK((part_of(ended.out, 1) == launch.input));
  CHECK((output({"logs", newest_job()}) == launch.input + launch.input));
}

TEST_CASE_FIXTURE(Story, "a laptop follows and feeds ranks that run on a worker member") {
  add("a", {"--cpus", "0"});
  const std::string token = lines_of(output({"invite", "--worker"})).at(0);
  start("w", member_launch("w", {"--cpus", "2", "--join", token}));
  await_member("w", "up");
  const std::string user = json({"status"})["user"].text();
  output({"login", lines_of(output({"invite", "--client", user})).at(0)}, "laptop");
  for (const char* via : {"laptop", "w"}) {
    Launch launch = client({"run", "-n", "2", "--tag", "wc", "-l"}, via);
    launch.input = seq(50000);
    CHECK(sorted(run(launch).out) == Words{"0\t50000", "1\t0"});
  }
}

TEST_CASE("only a gang's owner reads its output and signals it" *
          doctest::test_suite("needs-root")) {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "2"});
  const std::string id = host.submit_as("daemon", {"-n", "2", "--shell", "echo secret; sleep 600"});
  eventually("both ranks have printed", [&] {
    return host.output_as("daemon", {"logs", id}) == "secret\nsecret\n";
  });
  for (const Words& words : {Words{"logs", id}, Words{"signal", id, "KILL"}}) {
    const Ended refused = host.mesh_as("bin", words);
    CHECK(refused.code == 1);
    CHECK(refused.out.empty());
    CHECK(mentions(refused.err, "daemon"));
  }
  host.output_as("daemon", {"signal", id, "KILL"});
  host.await_job(id, "failed");
}

}  // namespace
}  // namespace mesh::test
