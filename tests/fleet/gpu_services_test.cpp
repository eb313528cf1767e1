// Services on the cards of the driver's double: moved under calls, lost, and beside jobs.
#include <fmt/core.h>

#include "gpu_double/fake_gpus.hpp"
#include "serving.hpp"

namespace mesh::test {
namespace {

/// a leads and has no driver; b has card 0, and c has cards 1 and 2.
struct GpuServing : ServiceStory {
  GpuServing() {
    add_member("a", "0");
    add("b", {"--cpus", "2", "--gpus", "0"}, Words{"env"} + gpus.environment());
    add("c", {"--cpus", "2", "--gpus", "1,2"}, Words{"env"} + gpus.environment());
    await_voters(3);
  }

  void deploy_on_card(const std::string& name, Words options) {
    for (const std::string& variable : gpus.environment()) {
      options = options + Words{"--env", variable};
    }
    output(Words{"deploy", name, "--program", test_program("doubled_counter")} + options);
  }

  FakeGpus gpus{scratch().path(), {{"cards", "3"}, {"memory", "8589934592"}}};
};

TEST_CASE_FIXTURE(GpuServing, "a view in device memory moves under calls, and keeps its digest") {
  deploy_on_card("moved", {"--on", "b"});
  deploy_on_card("still", {"--on", "c"});
  for (const char* name : {"moved", "still"}) call(name, "fill 6M");
  const std::string filled = call("moved", "digest");
  Launch stream = client({});
  stream.argv = {"sh", "-c",
                 "until [ -e enough ]; do printf 'add 1\\nstir 9\\n' | \"$0\" call moved - || exit;"
                 "done",
                 built("bin/mesh")};
  Process caller(stream);
  for (int move = 0; move < 6; ++move) {
    const std::size_t answered = caller.out().size();
    eventually("another call is answered",
               [&] { return caller.out().size() > answered || !caller.running(); });
    output({"move", "moved", "--to", move % 2 == 0 ? "c" : "b"});
  }
  write("enough", "");
  const Ended ended = caller.wait();
  REQUIRE_MESSAGE(ended.code == 0, ended.err);

  Launch same = client({"call", "still", "-"});
  for (std::size_t pairs = lines_of(ended.out).size() / 2; pairs > 0; --pairs) {
    same.input += "add 1\nstir 9\n";
  }
  CHECK(run(same).out == ended.out);
  CHECK(call("moved", "digest") == call("still", "digest"));
  CHECK(call("moved", "digest") != filled);
  CHECK(service("moved")["gpus"].elements().at(0)["uuid"].text() == FakeGpus::uuid(0));
  eventually("each card has only the service that is on it",
             [&] { return gpus.users(0).size() == 1 && gpus.users(1).size() == 1; });
}

TEST_CASE_FIXTURE(GpuServing, "a GPU service outlives a failed move, a failed card and a restart") {
  deploy_on_card("counter", {"--on", "b", "--checkpoint-every", "1s"});
  call("counter", "fill 1M");
  const std::string digest = call("counter", "digest");
  const Ended refused = mesh({"move", "counter", "--to", "a"});
  CHECK(refused.code == 1);

  gpus.set("allocation_limit", "1000000");
  const Ended put_back = mesh({"move", "counter", "--to", "c"});
  CHECK(put_back.code == 1);
  CHECK(mentions(put_back.err, "OUT_OF_MEMORY"));
  CHECK(call("counter", "digest") == digest);
  gpus.set("allocation_limit", "8589934592");

  output({"undeploy", "counter"});
  // No checkpoint may meet the broken card before the call does.
  deploy_on_card("counter", {"--on", "b", "--checkpoint-every", "1h"});
  CHECK(call("counter", "digest") == digest);

  gpus.set("broken", "0");
  const Ended crashed = mesh({"call", "counter", "add 1"});
  CHECK(crashed.code == 1);
  CHECK(mentions(crashed.err, "the GPU failed"));
  gpus.set("broken", "");
  CHECK(call("counter", "digest") == digest);
}

TEST_CASE_FIXTURE(GpuServing, "a command waits for a job's card, and sees only what it asked for") {
  const std::string job = submit({"-G", "1", "--on", "b", "--shell", held});
  await_starts(1);
  write("cards.toml", R"(
    [service.half]
    shell = 'echo "half ${CUDA_VISIBLE_DEVICES-unset}" >> seen; exec sleep 1000'
    gpus = 0.5
    on = "b"
    [service.pair]
    shell = 'echo "pair ${CUDA_VISIBLE_DEVICES-unset}" >> seen; exec sleep 1000'
    gpus = 2
    gpu_mem = "1G"
    [service.plain]
    shell = 'echo "plain ${CUDA_VISIBLE_DEVICES-unset}" >> seen; exec sleep 1000'
    env = { CUDA_VISIBLE_DEVICES = "0" }
  )");
  Process applying(client({"apply", "cards.toml"}));
  Words seen = await_lines("seen", 2);
  std::sort(seen.begin(), seen.end());
  CHECK(seen == Words{fmt::format("pair {},{}", FakeGpus::uuid(1), FakeGpus::uuid(2)), "plain "});
  await_explanation("half", "leave the GPU");
  CHECK(mentions(output({"explain", "half"}), "other services book 1 of GPU 0"));

  open_gate();
  CHECK(applying.wait().code == 0);
  CHECK(await_lines("seen", 3).back() == "half " + FakeGpus::uuid(0));
  const std::string whole = submit({"-G", "1", "--", "true"});
  complete({"-G", "0.5", "--", "true"});
  CHECK(this->job(whole)["done"].number() == 0);
  output({"undeploy", "half", "--purge"});
  await_job(whole, "done");
  await_job(job, "done");
}

}  // namespace
}  // namespace mesh::test
