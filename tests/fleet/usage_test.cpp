// --mem and the accounts, with real members.
#include "story.hpp"

namespace mesh::test::usage_test {

TEST_CASE_FIXTURE(Story, "an item over its --mem is out of memory, and its neighbour is unharmed") {
  add("a", {"--cpus", "2"});
  CHECK(mentions(process("a").err(), "--mem is enforced by"));
  const std::string id =
      submit({"--array", "1-2", "--mem", "48M", "--shell",
              "[ {} = 1 ] || dd if=/dev/zero bs=96M count=1 | sleep 999\n" + held});
  eventually("one has failed", [&] { return job(id)["failed"].number() == 1; });
  await_starts(1);
  open_gate();
  await_job(id, "failed");
  const std::vector<Json> rows = results(id);
  CHECK(rows.at(0)["status"].text() == "ok");
  CHECK(rows.at(1)["why"].text() == "out of memory: it needed more than its --mem of 48MiB");
  CHECK(starts().size() == 1);
}

TEST_CASE_FIXTURE(Story, "a program's use is there as soon as its job has ended") {
  add("a", {"--cpus", "2"});
  const Json view = job(complete({"--program", example("spin"), "--setup", "50ms", "-a", "1-4"}));
  CHECK(view["cpu_s"].real() > 0);
  CHECK(view["wall_s"].real() >= 0.19);
  CHECK(view["peak_rss_bytes"].number() > 0);
}

TEST_CASE_FIXTURE(Story, "use shows while a job runs, and outlasts the job and the leader") {
  add_three();
  // The kernel tells a running process's time in ticks, so the item uses some whole ones.
  const std::string computing =
      "until [ $(cut -d ' ' -f 14-17 /proc/$$/stat | tr -d ' ') -gt 1 ]; do :; done\n";
  const std::string id = submit({"--shell", computing + held});
  eventually("its use shows", [&] {
    const Json view = job(id);
    return view["wall_s"].real() > 1 && view["cpu_s"].real() > 0;
  });
  CHECK(job(id)["state"].text() == "running");
  const double shown_s = job(id)["wall_s"].real();
  output({"cancel", id});
  output({"forget", id});
  kill(await_leader());
  await_leader();
  const std::vector<Json> lines = json({"usage", "--since", "1h"}).elements();
  REQUIRE(lines.size() == 1);
  CHECK(lines[0]["user"].text() + "\n" == shell("id -un").out);
  CHECK(lines[0]["queue"].text() == "default");
  CHECK(lines[0]["jobs"].number() == 1);
  CHECK(lines[0]["held_cpu_s"].real() >= shown_s);
  CHECK(json({"usage", "--until", "1h"}).elements().empty());
}

}  // namespace mesh::test::usage_test
