// The order of jobs with real processes: preemption, backfill and fair turns.
#include "story.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Story, "a preempted item is warned, and runs again on its first attempt") {
  add("a", {"--cpus", "1"});
  write("p.toml",
        "default_queue = 'low'\n[queues.low]\nwarning_signal = 'USR1'\nwarning_grace = '30s'\n"
        "[queues.urgent]\npriority = 1\npreempts = ['low']\n");
  output({"policy", "apply", "p.toml"});
  const std::string trapping = "trap 'echo warned >> warnings; exit 0' USR1; ";
  const std::string low = submit({"--shell", trapping + held});
  await_starts(1);

  CHECK(output({"run", "-q", "urgent", "--", "cat", "warnings"}) == "warned\n");
  await_starts(2);
  open_gate();
  await_job(low, "done");
  CHECK(results(low).at(0)["attempts"].number() == 1);
}

TEST_CASE_FIXTURE(Story, "short work backfills around a wide job, and long work waits behind it") {
  add("a", {"--cpus", "2"});
  submit({"--shell", held});
  await_starts(1);
  const std::string wide = submit({"-c", "2", "--shell", "echo wide >> order"});
  const std::string unbounded = submit({"--shell", "echo unbounded >> order"});
  await_explanation(unbounded, "kept for job " + wide);

  output({"run", "--item-timeout", "30s", "--shell", "echo short >> order"});
  open_gate();
  await_job(unbounded, "done");
  CHECK(read("order") == "short\nwide\nunbounded\n");
}

TEST_CASE_FIXTURE(Story, "in a fair queue a short job does not wait behind a million items") {
  add("a", {"--cpus", "1"});
  write("p.toml", "[queues.all]\norder = 'fair-share'\n");
  output({"policy", "apply", "p.toml"});
  const std::string huge = submit({"-a", "1-1000000", "--", "sleep", "0.05"});
  await_job(huge, "running");
  CHECK(output({"run", "--", "echo", "through"}) == "through\n");
  CHECK(job(huge)["state"].text() != "done");
}

}  // namespace
}  // namespace mesh::test
