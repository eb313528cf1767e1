// Members that are killed: a follower, the leader, a majority, all.
#include <deque>
#include <set>

#include "story.hpp"

namespace mesh::test::failover_test {

struct Three : Story {
  Three() {
    add_three();
    leader = await_leader();
    followers = running_members();
    std::erase(followers, leader);
  }

  /// A job of 60 items that stops half way, with every member in the middle of one.
  static Words half_held() {
    return {"--array", "1-60", "--shell",
            note_start + "if [ $MESH_ITEM -gt 30 ]; then echo >> waiting\n" + wait_at_gate +
                "fi; echo $MESH_ITEM"};
  }

  static std::string one_to_sixty() {
    std::string lines;
    for (const std::int64_t item : from_to(1, 60)) lines += std::to_string(item) + "\n";
    return lines;
  }

  /// Only an item that the lost member had started may have run again.
  void check_outcome(const std::string& id, const std::string& lost) {
    std::set<std::int64_t> on_survivors;
    for (const Start& start : starts()) {
      if (start.member == lost) continue;
      CHECK_MESSAGE(on_survivors.insert(start.item).second, "item ", start.item, " ran twice");
    }
    const std::vector<Json> rows = results(id);
    CHECK(numbers_of(rows, "item") == from_to(1, 60));
    CHECK(numbers_of(rows, "attempts") == Numbers(60, 1));
    CHECK(job(id)["done"].number() == 60);
    CHECK(output({"logs", id}) == one_to_sixty());
  }

  std::string leader;
  Words followers;
};

TEST_CASE_FIXTURE(Three, "a lost member's items run elsewhere, with no attempt charged") {
  const std::string id = submit(half_held());
  await_lines("waiting", 3);
  kill(followers[0]);
  await_member(followers[0], "lost");
  open_gate();
  output({"wait", id});
  check_outcome(id, followers[0]);

  resume(followers[0]);
  await_member(followers[0], "up");
  complete({"--on", followers[0], "--", "true"});
  CHECK(voters() == 3);
}

TEST_CASE_FIXTURE(Three, "the next leader adopts the leases, and no survivor runs an item twice") {
  Process client_run(client(Words{"run", "-k"} + half_held(), followers[0]));
  await_lines("waiting", 3);
  const std::int64_t term = json({"status"})["term"].number();
  kill(leader);
  SUBCASE("the items end after the election") {
    await_leader();
    await_member(leader, "lost");
  }
  SUBCASE("the items end while there is no leader") {}
  open_gate();

  const Ended ended = client_run.wait();
  CHECK(ended.code == 0);
  CHECK(ended.out == one_to_sixty());
  check_outcome("1", leader);
  CHECK(job("1")["dupes"].number() == 0);
  CHECK(json({"status"})["term"].number() > term);

  resume(leader);
  await_member(leader, "up");
  CHECK(output({"logs", "1"}, leader) == one_to_sixty());
}

TEST_CASE_FIXTURE(Three, "submits that are in flight when the leader dies take effect once") {
  std::deque<Process> submits;
  for (int number = 0; number < 12; ++number) {
    submits.emplace_back(client({"submit", "--shell", note_start}, followers[number % 2]));
  }
  submits.front().wait();
  kill(leader);

  std::set<std::string> ids;
  for (Process& one : submits) {
    const Ended ended = one.wait();
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    ids.insert(lines_of(ended.out).at(0));
  }
  CHECK(ids.size() == 12);
  output(Words{"wait"} + Words(ids.begin(), ids.end()));
  CHECK(json({"jobs"}).elements().size() == 12);
}

TEST_CASE_FIXTURE(Three, "what was acknowledged survives the killing of every member") {
  write("items.txt", "x\ny\nz\n");
  const Words keyed = {"--key", "letters", "--each-line", "items.txt", "--", "echo", "{}"};
  const std::string finished = complete(keyed);
  const std::string recorded = output({"results", finished, "--json"});
  const std::string unfinished = submit(half_held());
  await_lines("waiting", 3);

  kill_all();
  for (const char* name : {"c", "b", "a"}) resume(name);
  await_leader();

  CHECK(output({"results", finished, "--json"}) == recorded);
  CHECK(output({"logs", finished}) == "x\ny\nz\n");
  CHECK(submit(keyed) == finished);
  open_gate();
  output({"wait", unfinished});
  CHECK(output({"logs", unfinished}) == one_to_sixty());
}

TEST_CASE_FIXTURE(Three, "a large output survives the member that made it") {
  const std::string id = complete({"--on", followers[0], "--", "seq", "500000"});
  const std::string expected = shell("seq 500000").out;
  kill(followers[0]);
  for (const std::string& name : running_members()) {
    CHECK((output({"logs", id}, name) == expected));
  }
}

TEST_CASE_FIXTURE(Three, "with no leader, reads are marked as stale and writes exit with 3") {
  const std::string id = complete({"--", "echo", "kept"});
  const std::int64_t commit = json({"status"}, leader)["commit"].number();
  eventually("the follower has caught up",
             [&] { return json({"status"}, followers[0])["commit"].number() >= commit; });
  kill(followers[1]);
  kill(leader);
  eventually("the follower knows of no leader",
             [&] { return json({"status"})["leader"].is_null(); });

  const Ended read = mesh({"job", id, "--json"});
  CHECK(read.code == 0);
  CHECK(mentions(read.err, "stale"));
  CHECK(Json::parse(read.out)["state"].text() == "done");
  CHECK(output({"logs", id}) == "kept\n");

  const Ended write = mesh({"submit", "--", "true"});
  CHECK(write.code == 3);
  CHECK(write.out.empty());

  resume(leader);
  await_leader();
  complete({"--", "true"});
  CHECK(!mentions(mesh({"job", id}).err, "stale"));
}

TEST_CASE_FIXTURE(Story, "an item fails once it has been on as many lost members as its limit") {
  add("a", {"--cpus", "0"});
  add("b", {"--cpus", "1"});
  const std::string id = submit({"--crash-limit", "2", "--shell", held});
  for (std::size_t crashes = 1; crashes <= 2; ++crashes) {
    await_starts(crashes);
    eventually("the leader knows that it runs",
               [&] { return results(id, {"--running"}).size() == 1; });
    kill("b");
    await_member("b", "lost");
    resume("b");
  }
  await_job(id, "failed");
  CHECK(mentions(results(id).at(0)["why"].text(), "lost"));
  CHECK(starts().size() == 2);
}

}  // namespace mesh::test::failover_test
