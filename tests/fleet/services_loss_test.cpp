// Services whose program crashes, or whose member is killed, frozen or stopped.
#include <csignal>

#include "serving.hpp"

namespace mesh::test {
namespace {

/// Notes each start with its member and the starts that its folder has seen, and any overlap.
const std::string witness =
    "exec 9>> lock; flock -n 9 || echo overlap >> homes\n"
    "echo >> {state}/starts; echo $MESH_MEMBER $(wc -l < {state}/starts) >> homes; exec sleep 600";

struct Losing : Serving {
  /// The first new checkpoint may have been taken before now, and the second cannot.
  void await_checkpoint(const std::string& name) {
    for (int count = 0; count < 2; ++count) {
      const std::string before = service(name)["checkpoint_ms"].dump();
      eventually(name + " has a new checkpoint",
                 [&] { return service(name)["checkpoint_ms"].dump() != before; });
    }
  }
};

TEST_CASE_FIXTURE(Losing, "after kill -9 a program goes on elsewhere, and a command waits") {
  deploy_counter({"--on", "b", "--checkpoint-every", "1s"}, "saved");
  deploy_counter({"--on", "b"}, "unsaved");
  output({"deploy", "patient", "--on", "b", "--shell", witness});
  await_lines("homes", 1);
  call("saved", "add 5");
  call("unsaved", "add 5");
  await_checkpoint("saved");
  CHECK(service("saved")["checkpoint_copies"].number() == 2);

  kill("b");
  await_home("saved", "c");
  await_home("unsaved", "c");
  CHECK(call("saved", "get") == "5");
  CHECK(call("unsaved", "get") == "0");
  CHECK(mentions(service("saved")["lost_state"].text(), "checkpoint"));
  CHECK(mentions(mesh({"services"}).err, "unsaved has lost state"));
  CHECK(service("patient")["state"].text() == "pending");
  CHECK(mentions(service("patient")["why"].text(), "wait"));

  resume("b");
  await_home("patient", "b");
  CHECK(await_lines("homes", 2) == Words{"b 1", "b 2"});
  CHECK(service("patient")["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Losing, "a frozen member's command is gone before another copy starts") {
  output({"deploy", "single", "--on", "b", "--on-loss", "restart", "--shell", witness});
  deploy_counter({"--on", "b"});
  call("counter", "add 5");
  await_lines("homes", 1);
  process("b").signal(SIGSTOP);
  await_home("single", "c");
  await_home("counter", "c");
  CHECK(await_lines("homes", 2) == Words{"b 1", "c 1"});

  process("b").signal(SIGCONT);
  CHECK(call("counter", "add 1", "b") == "1");
  await_member("b", "up");
  eventually("b runs nothing", [&] { return descendants(process("b").pid()).empty(); });
  CHECK(lines_of(read("homes")) == Words{"b 1", "c 1"});
}

TEST_CASE_FIXTURE(Losing, "a service goes on through the loss of the leader") {
  deploy_counter({"--on", "b"});
  call("counter", "add 5");
  REQUIRE(await_leader() == "a");
  kill("a");
  CHECK(call("counter", "add 1", "c") == "6");
  output({"move", "counter", "--to", "c"});
  CHECK(call("counter", "get") == "6");
  CHECK(service("counter")["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Losing, "a program that crashes starts again from its checkpoint") {
  output({"deploy", "frail", "--program", test_program("relaid"), "--on", "b", "--checkpoint-every",
          "1s"});
  CHECK(call("frail", "count") == "1");
  await_checkpoint("frail");
  CHECK(mesh({"call", "frail", "crash"}).code != 0);
  CHECK(call("frail", "count") == "2");
  await_home("frail", "b");
  CHECK(!service("frail")["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Losing, "a clean stop loses nothing, of one member or of the whole fleet") {
  deploy_counter({"--on", "b"});
  call("counter", "add 5");
  REQUIRE(stop("b") == 0);
  CHECK(call("counter", "add 1") == "6");
  await_home("counter", "c");

  CHECK(shut_down() == Words{});
  for (const char* name : {"a", "b", "c"}) resume(name);
  CHECK(call("counter", "get") == "6");
  CHECK(service("counter")["lost_state"].is_null());
}

}  // namespace
}  // namespace mesh::test
