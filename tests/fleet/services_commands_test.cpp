// Commands as services: their folders, ports and output, and what happens when they keep ending.
#include <csignal>

#include "serving.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Serving, "redis keeps its keys across a drain, and a forward follows it") {
  const std::string port = free_port();
  output({"deploy", "cache", "--on", "b", "--port", port, "--", "redis-server", "--bind",
          "127.0.0.1", "--port", "{port}", "--dir", "{state}"});
  CHECK(service("cache")["address"].text() == "127.0.0.1:" + port);
  Process forward(client({"forward", "cache", "0"}));
  eventually("forward prints its port", [&] { return forward.out().ends_with('\n'); });
  const auto redis = [&](const Words& words) {
    return run({.argv = Words{"redis-cli", "-p", lines_of(forward.out()).at(0)} + words}).out;
  };
  CHECK(redis({"set", "colour", "green"}) == "OK\n");

  output({"drain", "b"});
  CHECK(service("cache")["member"].text() == "c");
  CHECK(redis({"get", "colour"}) == "green\n");
  CHECK(mentions(redis({"config", "get", "dir"}), "members/c/"));
  check_refused({"call", "cache", "ping"}, {"command", "forward"});

  output({"undeploy", "cache"});
  CHECK(redis({"get", "colour"}).empty());
  eventually("forward says why", [&] { return mentions(forward.err(), "cache is undeployed"); });
  forward.signal(SIGINT);
  CHECK(forward.wait().code == 130);
}

TEST_CASE_FIXTURE(Serving, "logs has what each copy wrote, and follows a move") {
  const std::string script = R"(
    echo >> {state}/starts; echo $MESH_MEMBER $(wc -l < {state}/starts)
    printf '\377' >&2; exec sleep 600)";
  output({"deploy", "talker", "--on", "b", "--shell", script});
  Process follower(client({"logs", "talker", "-f"}));
  const auto await_output = [&](const std::string& out, const std::string& err) {
    eventually("the output is " + out, [&] {
      return follower.out() == out && output({"logs", "talker", "--stderr"}) == err;
    });
  };
  await_output("b 1\n", "\xff");
  output({"move", "talker", "--to", "c"});
  await_output("b 1\nc 2\n", "\xff\xff");
  output({"undeploy", "talker"});
  CHECK(follower.wait().code == 0);
  CHECK(output({"logs", "talker"}) == "b 1\nc 2\n");
}

TEST_CASE_FIXTURE(Serving,
                  "a command that keeps ending fails its deploy, and is tried until it runs") {
  const Ended ended =
      mesh({"deploy", "shaky", "--shell", "echo no licence >&2; [ -e licence ] && exec sleep 600"});
  CHECK(ended.code == 1);
  CHECK_MESSAGE(mentions(ended.err, "exit"), ended.err);
  CHECK(mentions(output({"logs", "shaky", "--stderr"}), "no licence"));
  eventually("its restarts are counted",
             [&] { return service("shaky")["restarts"].number() >= 3; });
  write("licence", "");
  await_state("shaky", "running");
}

}  // namespace
}  // namespace mesh::test
