// When a copy runs, and what it keeps of calls and channels.
#include "services/service.hpp"

#include "leader.hpp"

namespace mesh::test::service_test {

constexpr ChannelId channel{9};
constexpr MoveId move{20};

Bytes bytes(std::string_view text) {
  return to_bytes(as_bytes(text));
}

/// A copy that has been loaded.
struct Copy {
  explicit Copy(msg::Origin origin = msg::Origin::fresh, std::vector<msg::ChannelEnd> ends = {}) {
    const bool arrives = origin == msg::Origin::move;
    assignment = {.instance = {{.id = InstanceId{5},
                                .origin = origin,
                                .lineage = InstanceId{5},
                                .spec = {program("s")}}},
                  .duty = arrives ? msg::Duty::arrive : msg::Duty::run,
                  .granted = true,
                  .move = arrives ? move : MoveId::none,
                  .channels = std::move(ends)};
    stage.give(msg::ServiceStart{.assignment = {assignment}, .arch = "x"});
    stage.give(msg::BlobHere{.path = "program"});
    stage.give(msg::RunnerLoaded{});
  }

  void permit() {
    stage.give(msg::RunnerPermit{.until_ns = (stage.now() + 8s).time_since_epoch().count()});
  }
  void run() {
    permit();
    stage.take<msg::RunnerRun>();
    stage.give(msg::RunnerRunning{});
  }
  void call(std::uint64_t serial, std::uint64_t settled = 1) {
    stage.give(msg::RoutedCall{.session = 1, .serial = serial, .settled = settled},
               remote(cat, Role::switchboard));
  }
  void answer(std::string_view text) {
    stage.give(msg::RunnerTurn{
        .answers = {{.call = stage.take<msg::RunnerCall>()->call, .bytes = bytes(text)}}});
  }
  /// Stops it for a move, and returns what travels with its view.
  Bytes leave() {
    assignment.move = move;
    stage.give(assignment);
    stage.give(msg::ServiceRound{.move = move, .first = true, .final = true});
    stage.take<msg::RunnerFreeze>();
    CHECK(stage.none<msg::RunnerRound>());
    stage.give(msg::RunnerFrozen{});
    stage.give(msg::RunnerRoundBegun{}, {}, stage.take<msg::RunnerRound>().tag);
    return stage.take<msg::ViewRound>()->traffic;
  }
  void arrive(const Bytes& traffic) {
    permit();
    stage.give(msg::ServiceRestore{.traffic = traffic});
    stage.give(msg::RunnerLoaded{});
    CHECK(stage.none<msg::RunnerRun>());
    assignment.duty = msg::Duty::run;
    assignment.move = MoveId::none;
    stage.give(assignment);
    stage.take<msg::RunnerRun>();
  }

  Service service;
  Stage stage{service, remote(ann, Role::service, 5)};
  msg::Assignment assignment;
};

TEST_CASE("a copy takes calls from its owner alone") {
  Copy copy;
  copy.assignment.instance.front().spec.front().work.front().user = "dee";
  copy.stage.give(copy.assignment);
  copy.run();
  const Address caller = remote(cat, Role::switchboard);
  copy.stage.give(msg::RoutedCall{.session = 1, .serial = 1, .user = "eve"}, caller);
  CHECK(copy.stage.take<msg::RoutedAnswer>()->refused);
  CHECK(copy.stage.none<msg::RunnerCall>());
  copy.stage.give(msg::RoutedCall{.session = 1, .serial = 2, .user = "dee"}, caller);
  copy.stage.take<msg::RunnerCall>();
}

TEST_CASE("an input takes a worker's messages only if its producer is there") {
  Copy copy(msg::Origin::fresh, {{.id = channel, .capacity = 3, .peer_member = cat}});
  copy.run();
  const msg::ChannelData data{
      .channel = channel, .messages = {{.bytes = bytes("a")}}, .from_worker = true};
  copy.stage.give(data, remote(MemberId{9}, Role::service));
  CHECK(copy.stage.none<msg::RunnerDeliver>());
  copy.stage.give(data, remote(cat, Role::service));
  copy.stage.take<msg::RunnerDeliver>();
}

TEST_CASE("a copy neither starts nor answers without a permit") {
  Copy copy;
  CHECK(copy.stage.none<msg::RunnerRun>());
  copy.run();
  copy.call(1);
  copy.stage.pass(8s);
  copy.answer("late");
  copy.call(1);
  CHECK(copy.stage.none<msg::RoutedAnswer>());
  copy.permit();
  CHECK(copy.stage.take<msg::RoutedAnswer>()->bytes == bytes("late"));
  CHECK(copy.stage.none<msg::RunnerCall>());
}

TEST_CASE("a call that was answered before a move is not run again after it") {
  Copy source;
  source.run();
  source.call(1);
  source.answer("first");
  source.call(2);
  Copy target(msg::Origin::move);
  target.call(1);
  target.call(2);
  target.arrive(source.leave());
  CHECK(target.stage.take<msg::RoutedAnswer>()->bytes == bytes("first"));
  CHECK(target.stage.take_all<msg::RunnerCall>().size() == 1);
}

TEST_CASE("a source stands still until it sees the ending, and then runs the calls that waited") {
  Copy source;
  source.run();
  source.call(1);
  source.stage.take<msg::RunnerCall>();
  source.leave();
  source.stage.pass(1min);
  source.permit();
  CHECK(source.stage.none<msg::RunnerRun>());
  source.assignment.move = MoveId::none;
  source.stage.give(source.assignment);
  source.stage.take<msg::RunnerRun>();
  CHECK(source.stage.take_all<msg::RunnerCall>().size() == 1);
}

TEST_CASE("a call that its caller has given up is not run late") {
  Copy copy;
  copy.call(1);
  copy.call(2, 2);
  copy.run();
  copy.answer("second");
  CHECK(copy.stage.take<msg::RoutedAnswer>()->serial == 2);
  CHECK(copy.stage.none<msg::RunnerCall>());
}

TEST_CASE("the record of answers is bounded, and still runs no call twice") {
  Copy copy;
  copy.run();
  for (std::uint64_t serial = 1; serial <= 100; ++serial) {
    copy.call(serial);
    copy.answer(std::string(64U << 10U, 'x'));
  }
  for (std::uint64_t serial = 1; serial <= 100; ++serial) copy.call(serial);
  CHECK(copy.stage.none<msg::RunnerCall>());
  CHECK(copy.leave().size() < service_settings.recorded_answer_bytes + (16U << 10U));
}

TEST_CASE("an output's room comes back as its messages are consumed, also after a move") {
  const msg::ChannelEnd end{
      .id = channel, .output = true, .capacity = 3, .peer_member = cat, .peer = InstanceId{7}};
  const auto limit = [](Copy& copy) {
    return copy.stage.take_all<msg::RunnerChannels>().back()->channels.at(0).message_limit;
  };
  Copy source(msg::Origin::fresh, {end});
  source.run();
  CHECK(limit(source) == 3);
  source.stage.give(msg::RunnerTurn{
      .sent = {{.channel = channel, .messages = {{.bytes = bytes("a")}, {.bytes = bytes("b")}}}}});
  source.stage.give(msg::ChannelAck{.channel = channel, .lineage = InstanceId{5}, .consumed = 1});
  CHECK(limit(source) == 4);

  Copy target(msg::Origin::move, {end});
  target.arrive(source.leave());
  CHECK(limit(target) == 2);
  const auto again = target.stage.take<msg::ChannelData>();
  CHECK(again->first == 1);
  CHECK(again->messages.at(0).bytes == bytes("b"));
}

TEST_CASE("an input takes each message once, from where it had got to before a move") {
  const msg::ChannelEnd end{.id = channel, .capacity = 3};
  const msg::ChannelData data{.channel = channel,
                              .lineage = InstanceId{3},
                              .messages = {{.bytes = bytes("a")}, {.bytes = bytes("b")}}};
  Copy source(msg::Origin::fresh, {end});
  source.run();
  source.stage.give(data);
  source.stage.give(data);
  CHECK(source.stage.take_all<msg::RunnerDeliver>().size() == 1);
  source.stage.give(msg::RunnerTurn{.consumed = {{channel, 1}}});

  Copy target(msg::Origin::move, {end});
  target.arrive(source.leave());
  target.stage.give(data);
  CHECK(target.stage.take<msg::ChannelAck>()->consumed == 1);
  const auto delivered = target.stage.take<msg::RunnerDeliver>();
  REQUIRE(delivered->messages.size() == 1);
  CHECK(delivered->messages.front().bytes == bytes("b"));
}

TEST_CASE("a command that keeps ending waits twice as long each time, and is reported as failing") {
  Copy copy;
  copy.run();
  for (const Duration wait : {100ms, 200ms, 400ms, 800ms}) {
    copy.stage.give(msg::RunnerDown{.why = "exit code 1"});
    copy.stage.pass(wait - 1ms);
    CHECK(copy.stage.none<msg::RunnerRun>());
    copy.stage.pass(1ms);
    copy.stage.take<msg::RunnerRun>();
  }
  CHECK(copy.stage.take_all<msg::InstanceReport>().back()->phase == msg::Phase::failing);
}

TEST_CASE("a failing command recovers, though checkpoints stop it every few seconds") {
  Copy copy;
  copy.run();
  for (const Duration wait : {100ms, 200ms, 400ms, 800ms}) {
    copy.stage.give(msg::RunnerDown{.why = "exit code 1"});
    copy.stage.pass(wait);
    copy.run();
  }
  copy.assignment.instance[0].spec[0].checkpoint_every_ms = 3000;
  copy.stage.give(copy.assignment);
  for (int checkpoint = 0; checkpoint < 4; ++checkpoint) {
    REQUIRE(copy.stage.take_all<msg::InstanceReport>().back()->phase == msg::Phase::failing);
    copy.stage.pass(3s);
    copy.stage.take<msg::RunnerFreeze>();
    copy.stage.give(msg::RunnerFrozen{});
    copy.stage.give(msg::RunnerSaved{.path = "spool/1"});
    copy.stage.give(msg::BlobHere{.hash = "ab"});
    copy.stage.give(msg::BlobSecured{.hash = "ab"});
    copy.run();
    copy.assignment.checkpoint = {{.hash = "ab"}};
    copy.stage.give(copy.assignment);
  }
  CHECK(copy.stage.take_all<msg::InstanceReport>().back()->phase == msg::Phase::running);
}

TEST_CASE("a copy that is undeployed reports its end only with its view stored") {
  Copy copy;
  copy.run();
  copy.assignment.duty = msg::Duty::retire;
  copy.stage.give(copy.assignment);
  copy.stage.give(msg::RunnerFrozen{});
  copy.stage.take<msg::RunnerSave>();
  copy.stage.give(failure("the disk is full"));
  CHECK(copy.stage.take_all<msg::InstanceReport>().back()->phase == msg::Phase::held);
  copy.stage.pass(1s);
  copy.stage.take<msg::RunnerSave>();
  copy.stage.give(msg::RunnerSaved{.path = "file"});
  copy.stage.give(msg::BlobHere{.hash = "hash"});
  copy.stage.give(msg::BlobSecured{.hash = "hash", .holders = {ann, bob}});
  const auto report = copy.stage.take_all<msg::InstanceReport>().back();
  CHECK(report->phase == msg::Phase::ended);
  CHECK(report->stored.at(0).final);
  CHECK(report->stored.at(0).holders.size() == 2);
}

}  // namespace mesh::test::service_test
