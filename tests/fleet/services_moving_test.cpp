// Moves of native services: under calls, with channels, in groups, and against a pin.
#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>

#include "serving.hpp"

namespace mesh::test {
namespace {

struct Moving : Serving {
  /// From b to c or back. Returns where it went.
  std::string move_across(const std::string& name) {
    std::string other = service(name)["member"].text() == "b" ? "c" : "b";
    output({"move", name, "--to", other});
    return other;
  }

  /// One of the numbers in a relay's answer.
  std::int64_t count_of(const std::string& relay, const std::string& field) {
    const std::string answer = call(relay, "get");
    return std::stoll(answer.substr(answer.find(field + "=") + field.size() + 1));
  }

  void await_flow() {
    const std::int64_t before = count_of("sink", "received");
    eventually("more messages arrive", [&] { return count_of("sink", "received") > before; });
  }

  void apply_pipeline(const std::string& more) {
    write("pipeline.toml", fmt::format(R"(
      service.source = {{ program = "{0}", on = "b", setup = "source=0" }}
      service.middle = {{ program = "{0}", on = "b" }}
      service.sink = {{ program = "{0}", on = "b" }}
      channel.first = {{ from = "source", to = "middle", capacity = 64 }}
      channel.second = {{ from = "middle", to = "sink", capacity = 8 }}
      {1})",
                                       example("relay"), more));
    output({"apply", "pipeline.toml"});
  }

  void check_nothing_missed() {
    await_flow();
    CHECK(count_of("middle", "gaps") == 0);
    CHECK(count_of("sink", "gaps") == 0);
  }
};

TEST_CASE_FIXTURE(Moving, "a counter that is moved 100 times under calls counts without a slip") {
  deploy_counter({"--on", "b"});
  Launch stream = client({});
  stream.argv = {"sh", "-c", "until [ -e enough ]; do echo add 1; done | \"$0\" call counter -",
                 built("bin/mesh")};
  Process caller(stream);
  for (int move = 0; move < 100; ++move) {
    const std::size_t answered = caller.out().size();
    eventually("another call is answered",
               [&] { return caller.out().size() > answered || !caller.running(); });
    output({"move", "counter", "--to", move % 2 == 0 ? "c" : "b"});
  }
  write("enough", "");
  const Ended ended = caller.wait();
  REQUIRE_MESSAGE(ended.code == 0, ended.err);

  std::int64_t total = 0;
  for (const std::string& answer : lines_of(ended.out)) REQUIRE(answer == std::to_string(++total));
  CHECK(call("counter", "get") == std::to_string(total));
  const Json row = service("counter");
  CHECK(row["moves"].number() == 100);
  CHECK(row["gap_ms"].real() > 0);
  CHECK(row["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Moving, "a large view arrives whole") {
  deploy_counter({"--on", "b"});
  call("counter", "fill 40M");
  const std::string digest = call("counter", "digest");
  CHECK(mentions(output({"move", "counter", "--to", "c"}), "the gap was"));
  CHECK(home_of("counter") == "c");
  CHECK(call("counter", "digest") == digest);
  CHECK(mentions(output({"move", "counter", "--to", "c"}), "already"));
  CHECK(service("counter")["moves"].number() == 1);
}

TEST_CASE_FIXTURE(Moving, "a move to a member that cannot take it fails, and changes nothing") {
  deploy_counter({"--on", "b"});
  call("counter", "add 5");
  output({"cordon", "c"});
  const Ended ended = mesh({"move", "counter", "--to", "c"});
  CHECK(ended.code == 1);
  CHECK_MESSAGE(mentions(ended.err, "cordoned"), ended.err);
  CHECK(home_of("counter") == "b");
  CHECK(call("counter", "get") == "5");
}

TEST_CASE_FIXTURE(Moving, "a move whose last chunk cannot be written is put back with every call") {
  // The view is a few bytes longer, and those make a chunk of their own.
  constexpr rlim_t whole_chunks_bytes = 32U << 20U;
  int added = 0;
  SUBCASE("no chunk follows, so only the restore finds it out") {}
  SUBCASE("calls change the view, so later rounds have chunks") {
    added = 1;
  }
  deploy_counter({"--on", "b"});
  call("counter", "fill 32M");
  call("counter", "add 5");
  Launch stream = client({});
  const std::string words = added == 0 ? "get" : "add 1";
  stream.argv = {
      "sh", "-c",
      "until [ -e enough ]; do echo " + words + "; sleep 0.01; done | \"$0\" call counter -",
      built("bin/mesh")};
  Process caller(stream);
  eventually("a call is answered", [&] { return !caller.out().empty(); });

  // No round begins while the program is stopped, and the target's file is made before its process.
  const std::vector<pid_t> program = descendants(process("b").pid());
  for (const pid_t pid : program) ::kill(pid, SIGSTOP);
  Process move(client({"move", "counter", "--to", "c"}));
  eventually("the target loads it", [&] { return !descendants(process("c").pid()).empty(); });
  const rlimit limit{whole_chunks_bytes, whole_chunks_bytes};
  REQUIRE(::prlimit(process("c").pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  for (const pid_t pid : program) ::kill(pid, SIGCONT);
  const Ended moved = move.wait();
  CHECK(moved.code == 1);
  CHECK_MESSAGE(mentions(moved.err, "put back"), moved.err);
  CHECK_MESSAGE(mentions(moved.err, "cannot hold the view"), moved.err);
  if (added == 0) CHECK_MESSAGE(mentions(moved.err, "it failed on the target"), moved.err);

  write("enough", "");
  const Ended ended = caller.wait();
  REQUIRE_MESSAGE(ended.code == 0, ended.err);
  std::int64_t total = 5;
  for (const std::string& answer : lines_of(ended.out)) {
    total += added;
    REQUIRE(answer == std::to_string(total));
  }
  CHECK(call("counter", "add 1") == std::to_string(total + 1));
  CHECK(home_of("counter") == "b");
  CHECK(service("counter")["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Moving, "channels lose and repeat nothing while each of their ends moves") {
  apply_pipeline("");
  for (int round = 0; round < 3; ++round) {
    for (const char* name : {"source", "middle", "sink"}) {
      await_flow();
      move_across(name);
    }
  }
  apply_pipeline("");
  check_nothing_missed();
}

TEST_CASE_FIXTURE(Moving, "a group moves together, with its channels") {
  apply_pipeline(R"(group.line.services = ["source", "middle", "sink"])");
  for (const char* name : {"source", "middle", "sink"}) {
    await_flow();
    const std::string target = move_across(name);
    for (const Json& row : json({"group", "line"}).elements()) {
      CHECK(row["member"].text() == target);
    }
  }
  check_nothing_missed();
}

TEST_CASE_FIXTURE(Moving, "a group that is spread comes together when it is told to") {
  output({"sched", "autoreform", "off"});
  deploy_counter({"--on", "b"}, "one");
  deploy_counter({"--on", "c"}, "two");
  for (const char* name : {"one", "two"}) deploy_counter({"--group", "pair"}, name);
  CHECK(mentions(mesh({"group", "pair"}).err, "spread over 2 members"));
  output({"group", "pair", "reform"});
  CHECK(home_of("one") == home_of("two"));
}

TEST_CASE_FIXTURE(Moving,
                  "drain moves services off, also when paused, and waits for a pinned one") {
  deploy_counter({"--on", "b"}, "loose");
  deploy_counter({"--on", "c"}, "fixed");
  output({"pin", "fixed", "b"});
  output({"sched", "pause"});
  CHECK(json({"sched"})["paused"].flag());
  Process drain(client({"drain", "b"}));
  await_home("loose", "c");
  eventually("drain names the pin",
             [&] { return mentions(drain.err(), "fixed on b: it is pinned"); });
  CHECK(home_of("fixed") == "b");
  output({"unpin", "fixed"});
  CHECK(drain.wait().code == 0);
  CHECK(service("fixed")["member"].text() == "c");
  CHECK(mentions(output({"sched", "log"}), "moved"));
}

}  // namespace
}  // namespace mesh::test
