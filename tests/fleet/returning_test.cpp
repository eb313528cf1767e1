// Members that come back: from a pause, to a forgotten job, elsewhere, twice, with a torn log.
#include <csignal>

#include "story.hpp"

namespace mesh::test {
namespace {

/// The leader runs nothing, and b and c are each in the middle of an item.
struct Busy : Story {
  Busy() {
    add("a", {"--cpus", "0"});
    add("b", {"--cpus", "1"});
    add("c", {"--cpus", "1"});
    await_voters(3);
  }

  std::string begin_job(const std::string& array) {
    std::string id = submit({"--array", array, "--shell", held + "echo $MESH_MEMBER"});
    await_starts(2);
    return id;
  }

  /// A job on b alone takes its one slot, and is reported after all that b owed.
  void await_return_of_b() {
    await_member("b", "up");
    complete({"--on", "b", "--", "true"});
    eventually("b holds and owes nothing", [&] {
      const Json status = json({"status"}, "b");
      return status["held"].number() == 0 && status["unconfirmed"].number() == 0;
    });
  }
};

TEST_CASE_FIXTURE(Busy, "a member that wakes after its lease has gone elsewhere changes nothing") {
  const std::string id = begin_job("1-6");
  process("b").signal(SIGSTOP);
  await_member("b", "lost");
  open_gate();
  output({"wait", id});
  const std::string recorded = output({"results", id, "--json"});

  process("b").signal(SIGCONT);
  await_return_of_b();
  for (const std::string& name : running_members()) {
    CHECK(output({"results", id, "--json"}, name) == recorded);
    CHECK(output({"logs", id}, name) == "c\nc\nc\nc\nc\nc\n");
  }
  CHECK(job(id)["done"].number() == 6);
}

TEST_CASE_FIXTURE(Busy, "a stale member that returns runs nothing of a forgotten job") {
  bool killed = false;
  SUBCASE("it was paused") {}
  SUBCASE("it was killed") {
    killed = true;
  }
  // A member that wakes goes on with its lease until it is told, so that one has nothing waiting.
  const std::string id = begin_job(killed ? "1-6" : "1-2");
  process("b").signal(SIGSTOP);
  if (killed) kill("b");
  await_member("b", "lost");
  open_gate();
  output({"wait", id});
  output({"forget", id});
  const std::size_t started = starts().size();

  if (killed) resume("b");
  process("b").signal(SIGCONT);
  await_return_of_b();
  CHECK(starts().size() == started);
  for (const std::string& name : running_members()) CHECK(mesh({"job", id}, name).code != 0);
}

TEST_CASE_FIXTURE(Story, "a member that returns on a new address is the same member") {
  add_three();
  const std::int64_t id = member("b")["id"].number();
  kill("b");
  resume("b", {"--listen", "127.0.0.2:0"});
  eventually("the fleet knows the new address",
             [&] { return member("b")["address"].text().starts_with("127.0.0.2:"); });
  complete({"--on", "b", "--", "true"});
  CHECK(member("b")["id"].number() == id);
  CHECK(json({"members"}).elements().size() == 3);
}

TEST_CASE_FIXTURE(Story, "a copy of a running member's folder is refused by name") {
  add("ann", {"--cpus", "1"});
  add("bob", {"--cpus", "1"});
  stop("bob");
  REQUIRE(shell("cp -a members/bob members/copy").code == 0);
  resume("bob");
  complete({"--on", "bob", "--", "true"});

  const Ended copy =
      run({.argv = {built("bin/mesh-node"), "--dir", folder("copy"), "--listen", "127.0.0.2:0"}});
  INFO(copy.err);
  CHECK(copy.code == 1);
  CHECK(mentions(lines_of(copy.err).back(), "bob"));
  complete({"--on", "bob", "--", "true"});
  CHECK(member("bob")["address"].text().starts_with("127.0.0.1:"));
}

TEST_CASE_FIXTURE(Story, "a copy that was refused stays out, however often it starts") {
  add("ann", {"--cpus", "1"});
  add("bob", {"--cpus", "1"});
  stop("bob");
  REQUIRE(shell("cp -a members/bob members/copy").code == 0);
  resume("bob");
  eventually("bob's second start is on record",
             [&] { return member("bob")["incarnation"].number() == 2; });
  kill("bob");
  SUBCASE("ann has seen the original") {}
  SUBCASE("ann has only the register") {
    stop("ann");
    resume("ann");
    await_leader();
  }

  const Launch copy{
      .argv = {built("bin/mesh-node"), "--dir", folder("copy"), "--listen", "127.0.0.2:0"}};
  for (int round = 0; round < 3; ++round) {
    const Ended ended = run(copy);
    INFO(ended.err);
    REQUIRE(ended.code == 1);
    CHECK(mentions(lines_of(ended.err).back(), "is a copy"));
    CHECK(mentions(lines_of(ended.err).back(), "--join"));
  }
  resume("bob");
  complete({"--on", "bob", "--", "true"});

  start("copy", member_launch("copy", {"--listen", "127.0.0.2:0", "--join", invite()}));
  await_member("copy", "up");
  CHECK(member("copy")["id"].number() == 3);
}

TEST_CASE_FIXTURE(Story, "a member whose write-ahead log is torn has all that it acknowledged") {
  add("a", {"--cpus", "1"});
  const Words words = {"one", "two", "three"};
  Words ids;
  for (const std::string& word : words) ids.push_back(complete({"--", "echo", word}));
  kill("a");

  // Half of one more frame: the start of the first, which follows a header of 32 bytes.
  const std::string log = read("members/a/state.db-wal");
  REQUIRE(log.size() > 4096);
  write("members/a/state.db-wal", log + log.substr(32, 2048));
  resume("a");
  await_leader();
  for (std::size_t at = 0; at < ids.size(); ++at) {
    CHECK(output({"logs", ids[at]}) == words[at] + "\n");
  }
  complete({"--", "true"});
}

}  // namespace
}  // namespace mesh::test
