// The inspector and its tap, with actors that are stuck, gone or too busy to follow.
#include "shell/inspector.hpp"

#include <ostream>

#include "support/stage.hpp"

namespace mesh::test {
namespace {

constexpr MemberId self{1};
constexpr Address desk = remote(self, Role::desk);
constexpr Address store = remote(self, Role::store);
constexpr ShellSettings settings{.max_tails = 2, .max_tail_messages = 3};

struct Counter final : Actor {
  void receive(const Envelope& /*mail*/, Context& /*context*/) override { ++steps; }
  int steps = 0;
};

struct Inspecting {
  std::vector<Census> running{{.address = store, .mailbox = 17}};
  std::shared_ptr<ShellTap> tap = std::make_shared<ShellTap>(settings);
  Inspector inspector{std::make_shared<InspectorHome>(
                          InspectorHome{.tap = tap, .census = [this] { return running; }}),
                      settings};
  Stage stage{inspector, remote(self, Role::shell)};
  Counter counter;

  std::vector<Effect> step(const Payload& payload) {
    Context context(store, stage.now(), 0, {desk});
    run_step(counter, {.from = desk, .to = store, .payload = payload}, context, {tap});
    return context.effects();
  }

  msg::ShellTailed tail(std::uint64_t seen, std::uint64_t session = 1) {
    stage.give(msg::ShellTail{.session = session, .actor = "store", .seen = seen}, desk);
    return stage.take<msg::ShellTailed>().message;
  }
};

TEST_CASE_FIXTURE(Inspecting, "a probe is answered without a step of the actor") {
  CHECK(step(msg::ShellProbe{}).size() == 1);
  CHECK(counter.steps == 0);
}

TEST_CASE_FIXTURE(Inspecting, "an actor that is stuck is reported with its mailbox") {
  stage.give(msg::ShellInspect{.actor = "store"}, desk, 5);
  const auto probe = stage.take<msg::ShellProbe>();
  stage.pass(settings.patience);
  const auto refusal = stage.take<msg::Failure>();
  CHECK(refusal.tag == 5);
  CHECK(refusal->fault == Fault::unavailable);
  CHECK(refusal->message.find("17 in its mailbox") != std::string::npos);
  stage.give(msg::ShellState{}, store, probe.tag);
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Inspecting, "the mailboxes of a role's actors are added up") {
  running.push_back({.address = {.role = Role::worker, .key = 1}, .mailbox = 2});
  running.push_back({.address = {.role = Role::worker, .key = 2}, .mailbox = 3});
  std::vector<std::uint64_t> expected(static_cast<std::size_t>(Role::MAX) + 1);
  expected.at(static_cast<std::size_t>(Role::store)) = 17;
  expected.at(static_cast<std::size_t>(Role::worker)) = 5;
  stage.give(msg::MailboxesQuery{}, desk);
  CHECK(stage.take<msg::Mailboxes>()->waiting == expected);
}

TEST_CASE_FIXTURE(Inspecting, "an actor that ends before it answers is reported as ended") {
  stage.give(msg::ShellInspect{.actor = "store"}, desk);
  running.clear();
  stage.pass(settings.patience);
  CHECK(stage.take<msg::Failure>()->message.starts_with("store ended"));
}

TEST_CASE_FIXTURE(Inspecting, "a tail repeats what is not acknowledged, and counts what it drops") {
  CHECK(tail(0).began);
  for (std::uint64_t serial = 1; serial <= 5; ++serial) step(msg::Tick{.serial = serial});
  const msg::ShellTailed first = tail(0);
  CHECK(first.messages.size() == 3);
  CHECK(first.dropped == 2);
  CHECK(tail(0) == first);
  CHECK(tail(first.seen).messages.empty());

  step(msg::Tick{.serial = 6});
  tap->ended(counter, store);
  const msg::ShellTailed last = tail(first.seen);
  CHECK(last.messages.at(0).text == "Tick {serial: 6}");
  CHECK(last.ended);
}

TEST_CASE_FIXTURE(Inspecting, "tails are limited, and lapse when their clients go") {
  tail(0, 1);
  tail(0, 2);
  stage.give(msg::ShellTail{.session = 3, .actor = "store"}, desk);
  CHECK(stage.take<msg::Failure>()->fault == Fault::unavailable);
  step(msg::Tick{});
  stage.pass(2 * settings.tail_lapse);
  CHECK(tail(0, 3).began);
  const msg::ShellTailed again = tail(0, 1);
  CHECK(again.began);
  CHECK(again.messages.empty());
}

}  // namespace
}  // namespace mesh::test
