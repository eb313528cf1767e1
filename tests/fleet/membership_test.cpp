// Removing members, admitting workers, recovering a fleet, and coming back from a damaged database.
#include <unistd.h>

#include <algorithm>

#include "story.hpp"

namespace mesh::test {
namespace {

class Membership : public Story {
 protected:
  Words names() {
    Words listed;
    for (const Json& row : json({"members"}).elements()) listed.push_back(row["name"].text());
    std::sort(listed.begin(), listed.end());
    return listed;
  }

  Words followers() {
    Words others = running_members();
    std::erase(others, await_leader());
    return others;
  }

  /// Waits until a member ends by itself.
  Ended await_end(const std::string& name) {
    Ended ended = process(name).wait();
    kill(name);
    return ended;
  }

  void check_fails(const Ended& ended, const Words& words) {
    CAPTURE(ended.err);
    CHECK(ended.code == 1);
    for (const std::string& one : words) CHECK_MESSAGE(mentions(ended.err, one), one);
  }

  void join_again(const std::string& name, std::int64_t id) {
    start(name, member_launch(name, {"--join", invite()}));
    await_member(name, "up");
    CHECK(member(name)["id"].number() == id);
    CHECK(::access((folder(name) + "/replaced-1/identity").c_str(), F_OK) == 0);
  }

  void add_worker(const std::string& name) {
    const std::string token = lines_of(output({"invite", "--worker"})).at(0);
    start(name, member_launch(name, {"--cpus", "1", "--join", token}));
    await_member(name, "up");
  }

  void zero_middle_of_database(const std::string& name) {
    const std::string path = "members/" + name + "/state.db";
    std::string bytes = read(path);
    bytes.replace(bytes.size() / 4, bytes.size() / 2, bytes.size() / 2, '\0');
    write(path, bytes);
  }
};

TEST_CASE_FIXTURE(Membership, "a removed member exits, stays out, and joins again as a new one") {
  add_three();
  const std::string token = invite();
  start("d", member_launch("d", {"--cpus", "1", "--join", token}));
  await_member("d", "up");
  const std::string id = submit({"--array", "1-4", "--shell", held});
  await_starts(4);

  output({"remove", "d"}, "d");
  check_fails(await_end("d"), {"d was removed", "--join"});
  CHECK(names() == Words{"a", "b", "c"});
  open_gate();
  await_job(id, "done");

  check_fails(run(member_launch("d")), {"d was removed"});
  check_fails(run(member_launch("d", {"--join", token})), {"d was removed", "new token"});
  join_again("d", 5);
}

TEST_CASE_FIXTURE(Membership, "a member that was removed while down learns so, or joins at once") {
  add_three();
  add("d", {"--cpus", "1"});
  CHECK(stop("c") == 0);
  CHECK(stop("d") == 0);
  output({"remove", "c"});
  output({"remove", "d"});
  check_fails(run(member_launch("c")), {"c was removed"});

  Process joiner(member_launch("d", {"--join", invite()}));
  await_member("d", "up");
  CHECK(member("d")["id"].number() == 5);
}

TEST_CASE_FIXTURE(Membership, "a leader removes itself, and a standby takes its seat") {
  add_three();
  add("d", {"--cpus", "1"});
  const std::string leader = await_leader();
  output({"remove", leader}, leader);
  check_fails(await_end(leader), {"was removed"});
  await_voters(3);
  complete({"--", "true"});
}

TEST_CASE_FIXTURE(Membership, "a removal that would halt the fleet is refused") {
  add("a", {"--cpus", "1"});
  check_fails(mesh({"remove", "a"}), {"last member"});
  CHECK(mesh({"remove", "nobody"}).code == 2);
  add("b", {"--cpus", "1"});
  check_fails(mesh({"remove", "a"}), {"only voter", "--recover"});
  add("c", {"--cpus", "1"});
  await_voters(3);

  const Words others = followers();
  const std::string leader = await_leader();
  kill(others[0]);
  await_member(others[0], "lost");
  check_fails(mesh({"remove", others[1]}, leader), {"no quorum", "start or remove " + others[0]});
  output({"remove", others[0]}, leader);
  output({"remove", others[1]}, leader);
  check_fails(await_end(others[1]), {"was removed"});
  complete({"--", "true"});
}

TEST_CASE_FIXTURE(Membership, "workers run work and serve jobs, and have no seat and no say") {
  add("a", {"--cpus", "0"});
  add_worker("v");
  add_worker("w");
  const std::string id = complete({"--on", "w", "--shell", "seq 100000"}, "v");
  CHECK(lines_of(output({"logs", id}, "v")).size() == 100000);
  CHECK(share(id, "w") == 1);

  CHECK(voters() == 1);
  CHECK(member("w")["worker"].flag());
  CHECK(!member("w")["standby"].flag());
  CHECK(!member("a")["worker"].flag());
  CHECK(mentions(output({"members"}, "w"), "worker"));
  CHECK(json({"status"}, "w")["role"].text() == "worker");
  check_fails(mesh({"invite"}, "w"), {"worker"});
  check_fails(mesh({"cordon", "a"}, "w"), {"worker"});
  check_fails(mesh({"remove", "v"}, "w"), {"worker"});
  for (const char* name : {"a", "v", "w"}) CHECK(!mentions(process(name).err(), "was dropped"));

  CHECK(stop("w") == 0);
  check_fails(run(member_launch("w", {"--recover"})), {"no replica"});
  resume("w");
  complete({"--on", "w", "--", "true"}, "w");
}

TEST_CASE_FIXTURE(Membership, "one survivor becomes a new fleet, which the old folders can join") {
  add_three();
  const std::string fleet = json({"status"})["fleet"].text();
  const std::string finished = complete({"--", "echo", "kept"});
  const std::string open = submit({"--array", "1-3", "--shell", held});
  await_starts(3);
  const std::int64_t commit = json({"status"}, await_leader())["commit"].number();
  await_stored("c");
  const Json status = json({"status"}, "c");
  CHECK(status["commit"].number() >= commit);
  CHECK(status["last_index"].number() >= commit);
  CHECK(status["last_term"].number() > 0);
  for (const char* name : {"c", "b", "a"}) kill(name);

  resume("c", {"--recover"});
  CHECK(mentions(process("c").err(), "may be missing"));
  CHECK(await_leader() == "c");
  CHECK(json({"status"})["fleet"].text() != fleet);
  CHECK(names() == Words{"c"});
  CHECK(output({"logs", finished}) == "kept\n");
  open_gate();
  await_job(open, "done");

  resume("a");
  eventually("a is told what to do", [&] { return mentions(process("a").err(), "--join"); });
  CHECK(stop("a") == 0);
  join_again("a", 4);
  join_again("b", 5);
  await_voters(3);
  CHECK(output({"logs", finished}, "a") == "kept\n");
}

TEST_CASE_FIXTURE(Membership, "a recovery is refused in a new folder, and together with a token") {
  check_fails(run(member_launch("new", {"--recover"})), {"no replica"});
  add("a", {"--cpus", "1"});
  CHECK(run(member_launch("b", {"--recover", "--join", invite()})).code == 2);
}

TEST_CASE_FIXTURE(Membership, "a fleet of one does not start blank when its database is gone") {
  add("a", {"--cpus", "1"});
  complete({"--", "true"});
  CHECK(stop("a") == 0);
  const std::string database = read("members/a/state.db");
  SUBCASE("emptied") {
    write("members/a/state.db", "");
  }
  SUBCASE("deleted") {
    REQUIRE(::unlink((folder("a") + "/state.db").c_str()) == 0);
  }
  check_fails(run(member_launch("a")), {folder("a") + "/state.db", "missing or empty", "backup"});
  write("members/a/state.db", database);
  resume("a");
  complete({"--", "true"});
}

TEST_CASE_FIXTURE(Membership, "a member finds damage in old results that nobody reads") {
  add("a", {"--cpus", "1"});
  complete({"--array", "1-1500000", "--program", example("scramble")});
  CHECK(stop("a") == 0);
  const std::string segment = "/state.db-segments/0000000001";
  std::string bytes = read("members/a" + segment);
  // The log, which a start loads, has only the last few MiB of them.
  bytes.replace(bytes.size() / 8, bytes.size() / 8, bytes.size() / 8, '\0');
  write("members/a" + segment, bytes);
  check_fails(run(member_launch("a")), {folder("a") + segment, "is damaged"});
}

TEST_CASE_FIXTURE(Membership, "a member with a damaged database stops, and returns as a new one") {
  add_three();
  const std::string id = complete({"--array", "1-100", "--shell", "seq 300"});
  CHECK(stop("c") == 0);
  SUBCASE("zeroed in the middle") {
    zero_middle_of_database("c");
  }
  SUBCASE("deleted") {
    REQUIRE(::unlink((folder("c") + "/state.db").c_str()) == 0);
  }
  const Ended ended = run(member_launch("c"));
  check_fails(ended, {folder("c") + "/state.db", "mesh remove c", "--join"});
  CHECK(lines_of(ended.err).size() == 1);

  await_leader();
  CHECK(mentions(run(member_launch("c", {"--join", invite()})).err, "mesh remove c"));
  output({"remove", "c"});
  join_again("c", 4);
  await_voters(3);
  CHECK(results(id).size() == 100);
}

}  // namespace
}  // namespace mesh::test
