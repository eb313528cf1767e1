// Deploying, calling, changing and undeploying native services.
#include "serving.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Serving, "a service answers through every member, and survives a refused call") {
  deploy_counter({"--on", "b"});
  CHECK(home_of("counter") == "b");
  CHECK(call("counter", "add 1", "a") == "1");
  CHECK(call("counter", "add 2", "b") == "3");
  CHECK(output({"call", "counter", "add", "-10"}, "c") == "-7\n");
  const Ended refused = mesh({"call", "counter", "add", "many"});
  CHECK(refused.code == 1);
  CHECK(mentions(refused.err, "'many' is not"));
  CHECK(call("counter", "get") == "-7");

  const Json explained = json({"explain", "counter"});
  CHECK(explained["gap_ms"].is_null());
  CHECK(explained["address"].is_null());
  for (const Json& row : explained["scores"].elements()) {
    CHECK(row["eligible"].flag() == (row["member"].text() != "a"));
  }
  eventually("its calls have been measured", [&] {
    return !json({"explain", "counter"})["performance"].elements().empty();
  });
}

TEST_CASE_FIXTURE(Serving, "new content keeps the view, unless its layout differs") {
  deploy_counter();
  call("counter", "add 5");
  const std::string decisions = output({"sched", "log"});
  deploy_counter();
  CHECK(output({"sched", "log"}) == decisions);
  deploy_counter({"--env", "EDITION=2"});
  CHECK(call("counter", "get") == "5");

  const Words relaid{"deploy", "counter", "--program", test_program("relaid")};
  const Ended refused = mesh(relaid);
  CHECK(refused.code != 0);
  CHECK(mentions(refused.err, "--fresh"));
  CHECK(call("counter", "get") == "5");
  output(relaid + Words{"--fresh"});
  CHECK(call("counter", "get") == "1");
}

TEST_CASE_FIXTURE(Serving, "new content that cannot start is put back, and a first deploy fails") {
  const Words broken{"--program", example("relay"), "--setup", "nonsense"};
  output({"deploy", "relay", "--program", example("relay")});
  for (const char* name : {"relay", "first"}) {
    const Ended ended = mesh(Words{"deploy", name} + broken);
    CHECK(ended.code == 1);
    CHECK_MESSAGE(mentions(ended.err, "pass --setup source=N"), ended.err);
  }
  CHECK(call("relay", "get") == "received=0 last=0 gaps=0 sent=0");
  CHECK(service("first")["state"].text() == "failed");
}

TEST_CASE_FIXTURE(Serving, "undeploy keeps the view, and --purge does not") {
  deploy_counter({"--on", "b"});
  call("counter", "add 5");
  output({"undeploy", "counter"});
  CHECK(json({"services"}).elements().empty());
  CHECK(service("counter")["state"].text() == "stopped");
  CHECK(mentions(mesh({"call", "counter", "get"}).err, "undeployed"));
  deploy_counter({"--on", "c"});
  CHECK(home_of("counter") == "c");
  CHECK(call("counter", "get") == "5");

  output({"undeploy", "counter", "--purge"});
  CHECK(json({"services", "--all"}).elements().empty());
  deploy_counter();
  CHECK(call("counter", "get") == "0");
  CHECK(service("counter")["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Serving, "a service that no member suits says why, and starts when one does") {
  const Ended waiting = mesh({"deploy", "counter", "--program", example("counter"), "--select",
                              "label.rack == \"r2\"", "--timeout", "1s"});
  CHECK(waiting.code == 4);
  await_explanation("counter", "label.rack");
  add("d", {"--cpus", "1", "--label", "rack=r2"});
  await_home("counter", "d");
}

TEST_CASE_FIXTURE(Serving, "bad input about services is refused, and deploys nothing") {
  const Words deploy{"deploy", "counter", "--program", example("counter")};
  check_refused(deploy + Words{"--on", "z"}, {"no member is named 'z'"});
  check_refused(deploy + Words{"--select", "colour == 3"}, {"colour"});
  check_refused({"deploy", "counter", "--program", example("noop")}, {"noop.so"});
  check_refused({"deploy", "cache", "--", "redis-servre"}, {"command not found"});
  for (const Words& words :
       {Words{"call", "nobody", "get"}, Words{"move", "nobody", "--to", "b"},
        Words{"pin", "nobody", "b"}, Words{"unpin", "nobody"}, Words{"undeploy", "nobody"},
        Words{"logs", "nobody"}, Words{"explain", "nobody"}, Words{"forward", "nobody", "0"},
        Words{"group", "nobody"}, Words{"group", "nobody", "reform"}}) {
    check_refused(words, {"nobody"});
  }
  CHECK(json({"services", "--all"}).elements().empty());
}

TEST_CASE_FIXTURE(ServiceStory, "a fleet of one is not given up while it holds a service's view") {
  add_member("a");
  const std::string token = invite();
  start("lone", member_launch("lone", {"--cpus", "1"}));
  output({"deploy", "counter", "--program", example("counter")}, "lone");
  call("counter", "add 5", "lone");
  const Launch join = member_launch("lone", {"--join", token});
  CHECK(mentions(run(join).err, "mesh services"));
  REQUIRE(stop("lone") == 0);
  CHECK(mentions(run(join).err, "mesh services"));

  resume("lone");
  CHECK(call("counter", "get", "lone") == "5");
  output({"undeploy", "counter", "--purge"}, "lone");
  REQUIRE(stop("lone") == 0);
  start("lone", join);
  await_member("lone", "up");
}

}  // namespace
}  // namespace mesh::test
