// Members are chosen by what they are and how they are doing, and give way to their hosts' owners.
#include <sched.h>

#include "story.hpp"

namespace mesh::test {
namespace {

const std::string spin = "while :; do :; done";
const std::string churn = "while :; do /bin/true; done";

TEST_CASE_FIXTURE(Story,
                  "a job runs only where --select holds, and explain says why not elsewhere") {
  add("a", {"--cpus", "1", "--label", "rack=a", "--label", "gen=9"});
  add("b", {"--cpus", "1", "--label", "rack=b", "--label", "gen=10"});
  add("c", {"--cpus", "1", "--label", "gen=11"});
  const std::string id = complete(
      {"--array", "1-20", "--select", R"(label.gen >= 10 && label.rack != "b")", "--", "true"});
  CHECK(share(id, "c") == 20);
  complete({"--select", "mem.free > 1M && disk.free > 1M && name == 'b' && rtt.a < 1m", "true"});

  const std::string waiting = submit({"--select", "label.rack == 'z'", "true"});
  await_explanation(waiting, "and label.rack is \"b\"");
  await_explanation(waiting, "it has no label.rack");
  add("d", {"--cpus", "1", "--label", "rack=z"});
  output({"wait", waiting});
  check_refused({"submit", "--select", "mem > 4", "true"}, {"column 7", "unit"});
}

TEST_CASE_FIXTURE(Story, "members shows load, and remembers --when-busy") {
  add("a", {"--cpus", "1", "--when-busy", "evict"});
  add("b", {"--cpus", "1"});
  eventually("b has a load and a round trip", [&] {
    const Json b = member("b");
    return !b["cpu_use"].is_null() && !b["round_trips"].elements().empty();
  });
  CHECK(member("b")["round_trips"].elements().at(0)["member"].text() == "a");
  CHECK(member("b")["mem_free_bytes"].number() > 0);
  CHECK(member("b")["when_busy"].text() == "ignore");
  stop("a");
  eventually("b knows no leader", [&] { return json({"status"})["leader"].is_null(); });
  CHECK(member("b")["cpu_use"].is_null());
  resume("a");
  eventually("a has a load", [&] { return !member("a")["when_busy"].is_null(); });
  CHECK(member("a")["when_busy"].text() == "evict");
}

/// Both members and the hog share one CPU, so the hog gets only a part of it.
struct SharedCpu : Story {
  SharedCpu() {
    add("desk", {"--cpus", "1", "--when-busy", "evict"}, pinned);
    add("other", {"--cpus", "1"}, pinned);
  }

  bool is_full_and(bool (*holds)(const Json& desk)) {
    const Json desk = member("desk");
    return !desk["cpu_foreign"].is_null() && desk["cpu_use"].real() > 0.95 && holds(desk);
  }

  const Words pinned{"taskset", "-c", std::to_string(::sched_getcpu())};
};

TEST_CASE_FIXTURE(SharedCpu, "a hog beside mesh's own work evicts items, with no attempt charged") {
  const std::string own = submit({"--on", "other", "--shell", spin});
  await_job(own, "running");
  const std::string id = submit({"--shell", held});
  const Start first = await_starts(1).front();

  Process hog({.argv = pinned + Words{"sh", "-c", spin}});
  await_explanation(id, "its owner is using it");
  CHECK(member("desk")["busy"].flag());
  CHECK(!member("other")["busy"].flag());
  eventually("the item is stopped", [&] { return !alive(first.pid); });

  output({"cancel", own});
  open_gate();
  output({"wait", id});
  CHECK(results(id).at(0)["member"].text() == "other");
  CHECK(results(id).at(0)["attempts"].number() == 1);
}

TEST_CASE_FIXTURE(SharedCpu, "another member's short-lived processes are not counted as foreign") {
  submit({"--on", "other", "--shell", churn});
  eventually("a part of the full CPU is known as mesh's own", [&] {
    return is_full_and(
        [](const Json& desk) { return desk["cpu_use"].real() - desk["cpu_foreign"].real() > 0.1; });
  });
}

TEST_SUITE("needs-quiet") {
  TEST_CASE_FIXTURE(Story, "a fleet whose CPUs are full holds no election and loses no member") {
    // The members share one CPU with twelve items, for twice the longest election timeout.
    const Words pinned{"taskset", "-c", std::to_string(::sched_getcpu())};
    for (const char* name : {"a", "b", "c"}) add(name, {"--cpus", "4"}, pinned);
    await_voters(3);
    const std::int64_t term = json({"status"}, await_leader())["term"].number();
    complete({"--array", "1-12", "--shell", "timeout 8 sh -c '" + spin + "'; [ $? = 124 ]"});
    for (const std::string& name : running_members()) {
      CHECK(json({"status"}, name)["term"].number() == term);
      CHECK(!mentions(process(name).err(), "is lost"));
    }
  }

  TEST_CASE_FIXTURE(SharedCpu, "another member's work on the same host does not make one busy") {
    eventually("desk has a load", [&] { return !member("desk")["cpu_use"].is_null(); });
    if (member("desk")["cpu_use"].real() > 0.5) {
      MESSAGE("skipped: something else is using the CPU");
      return;
    }
    submit({"--on", "other", "--shell", churn});
    // The shares are smoothed, so the CPU looks full only after more samples than make it busy.
    eventually("the CPU is full, and none of that is foreign", [&] {
      return is_full_and([](const Json& desk) {
        return desk["cpu_foreign"].real() < 0.15 && !desk["busy"].flag();
      });
    });
  }
}

}  // namespace
}  // namespace mesh::test
