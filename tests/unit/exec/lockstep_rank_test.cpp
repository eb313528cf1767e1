// A rank of a lockstep group under its runner: its seat, its steps and its messages.
#include "runner_bench.hpp"

namespace mesh::test {
namespace {

msg::StepMessage from(std::uint32_t rank, std::string_view text) {
  return {.rank = rank, .bytes = to_bytes(as_bytes(text))};
}

/// Rank 1 of 3, in epoch 4, after 10 steps.
struct Gossip : RunnerBench {
  Gossip() {
    use_program(MESH_TEST_PROGRAMS "/gossip.so");
    start.seat = {{.epoch = 4, .rank = 1, .steps = steps, .peers = std::vector<msg::Home>(3)}};
  }

  /// Returns what the step sent.
  std::vector<msg::StepMessage> step(std::vector<msg::StepMessage> messages = {}) {
    tell(msg::RunnerStep{.step = steps, .messages = std::move(messages)});
    const auto stepped = await<msg::RunnerStepped>();
    CHECK(stepped.step == steps++);
    return stepped.messages;
  }

  std::uint64_t steps = 10;
};

TEST_CASE_FIXTURE(Gossip, "a rank knows its seat, and takes only the steps that it is allowed") {
  launch();
  CHECK(call("seat") == "1 of 3 in 4 at 10");
  CHECK(call("notes").empty());
  step({from(0, "a"), from(0, ""), from(2, "c")});
  step();
  CHECK(call("notes") == "0:a 0: 2:c step 10 step 11 ");
  CHECK(call("seat") == "1 of 3 in 4 at 12");
}

TEST_CASE_FIXTURE(Gossip, "a service that is in no group is rank 0 of 1, and sends to nobody") {
  start.seat.clear();
  launch();
  CHECK(call("seat") == "0 of 1 in 0 at 0");
  CHECK(call("now") == "not sent");
}

TEST_CASE_FIXTURE(Gossip,
                  "a rank sends only within a step, to ranks that exist, up to the limits") {
  launch();
  CHECK(call("now") == "not sent");
  call("send 2 1 3");
  CHECK((step() == std::vector{from(2, "mmm")}));
  CHECK(call("now") == "not sent");
  const auto sent = [&](const std::string& order) {
    call(order);
    const std::size_t count = step().size();
    CHECK(call("notes") == fmt::format("step {} refused ", steps - 1));
    return count;
  };
  CHECK(sent("send 3 1 1") == 0);
  CHECK(sent("send 0 1 65537") == 0);
  CHECK(sent("send 0 5 65536") == 4);
  CHECK(sent("send 1 257 0") == 256);
}

TEST_CASE_FIXTURE(Gossip, "a rank that holds its steps answers calls, and takes one when hurried") {
  launch();
  call("hold");
  tell(msg::RunnerStep{.step = 10, .messages = {from(0, "a")}});
  tell(msg::RunnerHurry{.step = 9});
  call("seat");
  CHECK(call("notes").empty());
  tell(msg::RunnerHurry{.step = 10});
  CHECK(await<msg::RunnerStepped>().step == 10);
  tell(msg::RunnerStep{.step = 11});
  call("seat");
  CHECK(call("notes") == "0:a step 10 ");
}

TEST_CASE_FIXTURE(Gossip,
                  "a full output holds a rank's step, but takes one message of a hurried one") {
  load();
  tell(msg::RunnerChannels{.channels = {{.id = msg::ChannelId{1}, .name = "out", .output = true}}});
  run();
  tell(msg::RunnerStep{.step = 10});
  call("seat");
  CHECK(call("notes").empty());
  tell(msg::RunnerHurry{.step = 10});
  await<msg::RunnerStepped>();
  REQUIRE(has_heard(kind_of<msg::RunnerTurn>));
  CHECK(await<msg::RunnerTurn>().sent.at(0).messages.size() == 1);
  CHECK(call("notes") == "step 10 out ");
}

TEST_CASE_FIXTURE(Gossip, "a hurried step still waits for a permit") {
  launch();
  permit(-1s);
  tell(msg::RunnerStep{.step = 10});
  tell(msg::RunnerHurry{.step = 10});
  // It measures itself once a second, so it has seen all of that by the second time.
  CHECK(await<msg::RunnerMeasured>().steps == 0);
  CHECK(await<msg::RunnerMeasured>().steps == 0);
  permit();
  CHECK(await<msg::RunnerStepped>().step == 10);
}

}  // namespace
}  // namespace mesh::test
