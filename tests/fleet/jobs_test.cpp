// A job's life: order, slots, attempts, bounds, cancel, retry and forget.
#include <algorithm>
#include <csignal>

#include "story.hpp"

namespace mesh::test {
namespace {

struct Jobs : Story {
  Jobs() { add("a", {"--cpus", "4", "--mem", "3G"}); }

  /// Holds `expected` items at the gate, then lets all run, and returns the most that overlapped.
  int most_at_once(const Words& options, std::size_t expected) {
    const std::string id =
        submit(options + Words{"--shell", "echo + >> edges\n" + held + "echo - >> edges"});
    await_starts(expected);
    eventually("the leader sees them run",
               [&] { return results(id, {"--running"}).size() >= expected; });
    open_gate();
    output({"wait", id});
    int running = 0;
    int most = 0;
    for (const std::string& edge : lines_of(read("edges"))) {
      running += edge == "+" ? 1 : -1;
      most = std::max(most, running);
    }
    return most;
  }

  static void await_end_of(const Start& start) {
    eventually("the item has gone", [&] { return !alive(start.pid); });
  }
};

TEST_CASE_FIXTURE(Jobs, "a job has the one item 1, and submit prints its id and nothing else") {
  const Ended ended = mesh({"submit", "--", "echo", "{}"});
  CHECK(ended.out == "1\n");
  CHECK(ended.err.empty());
  output({"wait", "1"});
  CHECK(output({"logs", "1"}) == "1\n");
}

TEST_CASE_FIXTURE(Jobs, "an item knows its job, number, value, attempt and member") {
  write("items.txt", "x y\n");
  CHECK(output({"run", "--each-line", "items.txt", "--", "printenv", "MESH_JOB", "MESH_ITEM",
                "MESH_VALUE", "MESH_ATTEMPT", "MESH_MEMBER"}) == "1\n1\nx y\n1\na\n");
}

TEST_CASE_FIXTURE(Jobs, "an item has the submitter's folder and environment, or those given") {
  write("here", "top\n");
  write("sub/here", "below\n");
  CHECK(output({"run", "--", "cat", "here"}) == "top\n");
  CHECK(output({"run", "--cwd", "sub", "--", "cat", "here"}) == "below\n");
  const std::string show = R"( --shell 'echo "$MINE/$GIVEN"')";
  CHECK(shell("MINE=1 mesh run --env GIVEN=a=b" + show).out == "1/a=b\n");
  CHECK(shell("MINE=1 mesh run --clean-env --env GIVEN=2" + show).out == "/2\n");
}

TEST_CASE_FIXTURE(Jobs, "priority, then age, decides the order") {
  output({"cordon", "a"});
  const auto queue = [&](const std::string& priority, const std::string& name) {
    return submit(
        {"--cpus", "4", "--priority=" + priority, "--shell", "echo " + name + " >> order"});
  };
  const Words ids = {queue("-1", "low"), queue("0", "older"), queue("0", "newer"),
                     queue("5", "high")};
  output({"uncordon", "a"});
  output(Words{"wait"} + ids);
  CHECK(lines_of(read("order")) == Words{"high", "older", "newer", "low"});
}

TEST_CASE_FIXTURE(Jobs, "an urgent job gets past an endless one that fills the fleet") {
  const std::string endless = submit({"--endless", "--shell", note_start});
  await_starts(20);
  complete({"--priority", "1", "--array", "1-20", "--", "true"});
  // It shows as pending from when it has given back its last lease until it gets another.
  await_job(endless, "running");
  eventually("item 0 is done", [&] {
    const std::vector<Json> rows = results(endless);
    return !rows.empty() && rows.front()["item"].number() == 0;
  });
  output({"cancel", endless});
  await_job(endless, "cancelled");
}

TEST_CASE_FIXTURE(Jobs, "slots and caps bound how many items run at once") {
  SUBCASE("the member's CPUs") {
    CHECK(most_at_once({"--array", "1-24"}, 4) == 4);
  }
  SUBCASE("-j") {
    CHECK(most_at_once({"--array", "1-24", "-j", "3"}, 3) == 3);
  }
  SUBCASE("a cap in the array") {
    CHECK(most_at_once({"--array", "1-24%1"}, 1) == 1);
  }
  SUBCASE("--cpus") {
    CHECK(most_at_once({"--array", "1-24", "--cpus", "2"}, 2) == 2);
  }
  SUBCASE("--mem") {
    CHECK(most_at_once({"--array", "1-24", "--mem", "1G"}, 3) == 3);
  }
  SUBCASE("-j across members") {
    add("b", {"--cpus", "4"});
    CHECK(most_at_once({"--array", "1-24", "-j", "5"}, 5) == 5);
  }
}

TEST_CASE_FIXTURE(Jobs, "an item is tried until it succeeds or its attempts are spent") {
  const std::string script = "echo $MESH_ATTEMPT >> tries-{}; [ $MESH_ATTEMPT -ge {} ] || exit 7";
  CHECK(mesh({"run", "--array", "1-4", "--attempts", "3", "--shell", script}).code == 1);
  const std::vector<Json> rows = results("1");
  CHECK(numbers_of(rows, "attempts") == Numbers{1, 2, 3, 3});
  CHECK(numbers_of(rows, "result") == Numbers{0, 0, 0, 7});
  CHECK(numbers_of(results("1", {"--failed"}), "item") == Numbers{4});
  CHECK(read("tries-4") == "1\n2\n3\n");
  const Json view = job("1");
  CHECK(view["state"].text() == "failed");
  CHECK(view["done"].number() == 3);
  CHECK(view["failed"].number() == 1);
  CHECK(view["retried"].number() == 5);
}

TEST_CASE_FIXTURE(Jobs, "a command that dies by a signal has that as its reason") {
  CHECK(mesh({"run", "--shell", "ulimit -c 0; kill -SEGV $$"}).code == 1);
  CHECK(mentions(results("1").at(0)["why"].text(), "SEGV"));
}

TEST_CASE_FIXTURE(Jobs, "an item that passes its timeout fails") {
  CHECK(mesh({"run", "--array", "1-6", "--item-timeout", "200ms", "--shell", held}).code == 1);
  const std::vector<Json> rows = results("1", {"--failed"});
  CHECK(rows.size() == 6);
  for (const Json& row : rows) CHECK(mentions(row["why"].text(), "time"));
  for (const Start& start : starts()) CHECK(!alive(start.pid));
}

TEST_CASE_FIXTURE(Jobs, "a job that passes its deadline ends, running or not") {
  const std::string running = submit({"--array", "1-100", "--deadline", "1s", "--shell", held});
  const std::string waiting = submit({"--cpus", "64", "--deadline", "1s", "--", "true"});
  for (const std::string& id : {running, waiting}) {
    CHECK(mesh({"wait", id}).code == 1);
    CHECK(job(id)["state"].text() == "deadline");
  }
  for (const Start& start : starts()) await_end_of(start);
}

TEST_CASE_FIXTURE(Jobs, "a job stops at --max-fails") {
  CHECK(mesh({"run", "--endless", "--max-fails", "3", "--", "false"}).code == 1);
  CHECK(job("1")["state"].text() == "failed");
  CHECK(job("1")["failed"].number() >= 3);
  CHECK(mentions(output({"job", "1"}), "max-fails"));

  mesh({"run", "--array", "1-10", "--max-fails", "3", "--", "test", "{}", "-gt", "2"});
  CHECK(job("2")["done"].number() == 8);
}

TEST_CASE_FIXTURE(Jobs, "an item is stopped by the signal that its job names") {
  const std::string id =
      submit({"--signal", "USR1", "--grace", "1h", "--shell",
              "trap 'echo >> caught; exit' USR1\n" + note_start + "flock -s gate true & wait"});
  const Start start = await_starts(1).front();
  output({"cancel", id});
  await_lines("caught", 1);
  await_end_of(start);
  open_gate();
}

TEST_CASE_FIXTURE(Jobs, "retry finishes a cancelled job, and repeats nothing that was done") {
  const std::string id =
      submit({"--array", "1-8", "--shell", note_start + "[ {} = 1 ] || " + wait_at_gate});
  eventually("item 1 is done", [&] { return job(id)["done"].number() == 1; });
  await_starts(5);
  output({"cancel", id});
  CHECK(mesh({"wait", id}).code == 1);
  CHECK(job(id)["state"].text() == "cancelled");
  for (const Start& start : starts()) await_end_of(start);

  open_gate();
  output({"retry", id});
  output({"wait", id});
  CHECK(job(id)["done"].number() == 8);
  const std::vector<Start> all = starts();
  CHECK(std::count_if(all.begin(), all.end(), [](const Start& one) { return one.item == 1; }) == 1);
}

TEST_CASE_FIXTURE(Jobs, "one item is cancelled and retried while the others run on") {
  const std::string id = submit({"--array", "10-30:10", "--shell", held});
  const std::vector<Start> first = await_starts(3);
  output({"cancel", id, "--item", "20"});
  for (const Start& start : first) {
    if (start.item == 20) await_end_of(start);
  }
  const std::vector<Json> failed = results(id, {"--failed"});
  REQUIRE(numbers_of(failed, "item") == Numbers{20});
  CHECK(mentions(failed.front()["why"].text(), "cancelled"));

  output({"retry", id});
  CHECK(await_starts(4).back().item == 20);
  open_gate();
  output({"wait", id});
  CHECK(starts().size() == 4);
}

TEST_CASE_FIXTURE(Jobs, "retry --item runs only those items again") {
  CHECK(mesh({"run", "--array", "1-5", "--shell", note_start + "cat mended"}).code == 1);
  write("mended", "well\n");
  output({"retry", "1", "--item", "2-3"});
  CHECK(mesh({"wait", "1"}).code == 1);
  CHECK(numbers_of(results("1", {"--failed"}), "item") == Numbers{1, 4, 5});
  CHECK(starts().size() == 7);

  output({"retry", "1"});
  output({"wait", "1"});
  CHECK(numbers_of(results("1"), "item") == from_to(1, 5));
  CHECK(output({"logs", "1", "--item", "4"}) == "well\n");
  CHECK(starts().size() == 10);
}

TEST_CASE_FIXTURE(Jobs, "only an ended job can be forgotten, and its id is not used again") {
  const std::string id = submit({"--shell", held});
  CHECK(mesh({"forget", id}).code != 0);
  open_gate();
  output({"wait", id});
  output({"forget", id});
  CHECK(json({"jobs"}).elements().empty());
  for (const char* command : {"job", "results", "logs", "wait", "retry"}) {
    CHECK_MESSAGE(mesh({command, id}).code != 0, std::string{command});
  }
  stop("a");
  resume("a");
  CHECK(submit({"--", "true"}) == "2");
}

TEST_CASE_FIXTURE(Jobs, "a second submit with the same key returns the first job") {
  const Words nightly = {"--key", "nightly", "--shell", note_start};
  const std::string id = submit(nightly);
  CHECK(submit(nightly) == id);
  output({"wait", id});
  CHECK(submit(nightly) == id);
  CHECK(starts().size() == 1);
  CHECK(submit({"--key", "weekly", "--", "true"}) != id);
}

TEST_CASE_FIXTURE(Jobs, "wait exits with 4 at its timeout, and 0 only if every job is done") {
  const std::string good = submit({"--shell", held});
  const std::string bad = submit({"--", "false"});
  CHECK(mesh({"wait", good, "--timeout", "100ms"}).code == 4);
  open_gate();
  CHECK(mesh({"wait", good, bad}).code == 1);
  CHECK(mesh({"wait", good}).code == 0);
}

TEST_CASE_FIXTURE(Jobs, "SIGINT and SIGTERM cancel a run; a hang-up or a lost client does not") {
  const auto interrupt = [&](int signal) {
    const std::size_t started = starts().size();
    Process running(client({"run", "--shell", held}));
    await_starts(started + 1);
    running.signal(signal);
    return running.wait().code;
  };
  CHECK(interrupt(SIGINT) == 130);
  CHECK(job("1")["state"].text() == "cancelled");
  CHECK(interrupt(SIGTERM) != 0);
  CHECK(job("2")["state"].text() == "cancelled");
  interrupt(SIGHUP);
  interrupt(SIGKILL);
  open_gate();
  CHECK(mesh({"wait", "3", "4"}).code == 0);
}

}  // namespace
}  // namespace mesh::test
