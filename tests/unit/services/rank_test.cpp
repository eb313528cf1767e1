// The ranks of a lockstep group, as copies that step, store and stop together.
#include "leader.hpp"
#include "services/limits.hpp"
#include "services/service.hpp"

namespace mesh::test::rank_test {

constexpr std::uint64_t epoch = 4;

Bytes bytes(std::string_view text) {
  return to_bytes(as_bytes(text));
}

/// A rank that has been loaded. With `traffic`, from a checkpoint after 7 steps.
struct Seated {
  Seated(std::uint32_t rank, std::uint64_t checkpoint_every_ms, const Bytes& traffic)
      : self(remote(MemberId{rank + 1}, Role::service, rank + 10)), stage(service, self) {
    msg::ServiceSpec spec = program("s");
    spec.checkpoint_every_ms = checkpoint_every_ms;
    const msg::LockstepSeat seat{.epoch = epoch,
                                 .rank = rank,
                                 .steps = traffic.empty() ? 0U : 7U,
                                 .peers = {{InstanceId{10}, ann}, {InstanceId{11}, bob}}};
    assignment = {
        .instance = {{.id = InstanceId{self.key},
                      .origin = traffic.empty() ? msg::Origin::fresh : msg::Origin::checkpoint,
                      .spec = {spec},
                      .seat = {seat}}},
        .granted = true,
        .checkpoint = {{.hash = "old"}}};
    stage.give(msg::ServiceStart{.assignment = {assignment}, .arch = "x"});
    stage.give(msg::BlobHere{.path = "program"});
    if (!traffic.empty()) stage.give(msg::BlobHere{.path = "checkpoint"});
    CHECK(stage.take<msg::RunnerStart>()->seat.at(0) == seat);
    stage.take_all<msg::BlobFetch>();
    stage.give(msg::RunnerLoaded{.traffic = traffic});
  }

  void permit(Duration time = 1h) {
    stage.give(msg::RunnerPermit{.until_ns = (stage.now() + time).time_since_epoch().count()});
  }
  void run() {
    stage.take<msg::RunnerRun>();
    stage.give(msg::RunnerRunning{});
  }
  /// Takes the step that is allowed, and returns it.
  msg::RunnerStep step(std::vector<msg::StepMessage> sent = {}) {
    msg::RunnerStep allowed = stage.take<msg::RunnerStep>().message;
    stage.give(msg::RunnerStepped{.step = allowed.step, .messages = std::move(sent)});
    return allowed;
  }
  /// Returns what is stored with the view.
  Bytes store(const std::string& hash) {
    stage.take<msg::RunnerFreeze>();
    stage.give(msg::RunnerFrozen{});
    Bytes traffic = stage.take<msg::RunnerSave>()->traffic;
    stage.give(msg::RunnerSaved{});
    stage.give(msg::BlobHere{.hash = hash});
    stage.give(msg::BlobSecured{.hash = hash});
    return traffic;
  }
  const msg::InstanceReport& report() {
    for (auto& sent : stage.take_all<msg::InstanceReport>()) last_report = sent.message;
    return last_report;
  }

  Address self;
  Service service;
  Stage stage;
  msg::Assignment assignment;
  msg::InstanceReport last_report;
};

struct Pair {
  explicit Pair(std::uint64_t checkpoint_every_ms = 0, const Bytes& first = {},
                const Bytes& second = {})
      : zero(0, checkpoint_every_ms, first), one(1, checkpoint_every_ms, second) {}

  void start() {
    zero.permit();
    one.permit();
    exchange();
    zero.run();
    one.run();
  }
  void exchange() {
    for (int round = 0; round < 2; ++round) {
      carry(zero, one);
      carry(one, zero);
    }
  }
  void step() {
    zero.step();
    one.step();
    exchange();
  }
  void pass(Duration time) {
    zero.stage.pass(time);
    one.stage.pass(time);
  }
  static void carry(Seated& from, Seated& to) {
    for (const auto& mail : from.stage.take_all<msg::StepMail>()) {
      CHECK(mail.to == to.self);
      to.stage.give(mail.message, from.self);
    }
    for (const auto& ask : from.stage.take_all<msg::StepAsk>()) {
      to.stage.give(ask.message, from.self);
    }
  }

  Seated zero;
  Seated one;
};

TEST_CASE("no rank runs before every rank is loaded and has a permit") {
  Pair pair;
  pair.zero.permit();
  pair.exchange();
  CHECK(pair.zero.stage.none<msg::RunnerRun>());
  CHECK_FALSE(pair.zero.report().touched);
  pair.one.permit();
  pair.exchange();
  pair.zero.run();
  CHECK(pair.zero.step().step == 0);
}

TEST_CASE("what a step sends arrives before the next, in the order of ranks") {
  Pair pair;
  pair.start();
  pair.one.step({{.rank = 1, .bytes = bytes("own")}});
  pair.exchange();
  CHECK(pair.one.stage.none<msg::RunnerStep>());
  pair.zero.step({{.rank = 1, .bytes = bytes("a")}, {.rank = 1, .bytes = bytes("b")}});
  pair.exchange();
  const std::vector<msg::StepMessage> expected{{.rank = 0, .bytes = bytes("a")},
                                               {.rank = 0, .bytes = bytes("b")},
                                               {.rank = 1, .bytes = bytes("own")}};
  CHECK(pair.one.step() == msg::RunnerStep{.step = 1, .messages = expected});
  CHECK(pair.zero.step() == msg::RunnerStep{.step = 1});
}

TEST_CASE("a lost mail is asked for again, also from a rank that is a step ahead") {
  Pair pair;
  pair.start();
  pair.zero.step({{.rank = 1, .bytes = bytes("first")}});
  const msg::StepMail lost = pair.zero.stage.take<msg::StepMail>().message;
  pair.one.step();
  pair.exchange();
  pair.zero.step({{.rank = 1, .bytes = bytes("second")}});
  pair.exchange();
  CHECK(pair.one.stage.none<msg::RunnerStep>());
  pair.pass(4s);
  CHECK(pair.one.report().awaited == 0);
  pair.exchange();
  pair.one.stage.give(lost, pair.zero.self);
  CHECK(pair.one.step().messages == std::vector<msg::StepMessage>{{.bytes = bytes("first")}});
  CHECK(pair.one.step().messages == std::vector<msg::StepMessage>{{.bytes = bytes("second")}});
  CHECK(pair.one.report().awaited == -1);
}

TEST_CASE("a large mail is not sent again while it may be on its way") {
  Pair pair;
  pair.start();
  pair.zero.step({4, {.rank = 1, .bytes = Bytes(service_limits::message_bytes)}});
  pair.zero.stage.take<msg::StepMail>();
  pair.one.step();
  for (int copy = 0; copy < 2; ++copy) {
    const msg::StepAsk ask{.epoch = epoch, .rank = 1, .steps = 1};
    pair.pass(200ms);
    pair.zero.stage.give(ask, pair.one.self);
    CHECK(pair.zero.stage.none<msg::StepMail>());
    pair.pass(100ms);
    pair.zero.stage.give(ask, pair.one.self);
    CHECK(pair.zero.stage.take<msg::StepMail>()->messages.size() == 4);
  }
}

TEST_CASE("mail of an old epoch is dropped, and so is mail from a member without that rank") {
  Pair pair;
  pair.start();
  pair.zero.step();
  pair.zero.stage.take<msg::StepMail>();
  pair.zero.stage.give(msg::StepMail{.epoch = epoch - 1, .rank = 1, .steps = 1}, pair.one.self);
  pair.zero.stage.give(msg::StepAsk{.epoch = epoch - 1, .rank = 1, .steps = 1}, pair.one.self);
  pair.zero.stage.give(msg::StepMail{.epoch = epoch, .rank = 1, .steps = 1},
                       remote(cat, Role::service, 11));
  pair.zero.stage.give(msg::StepMail{.epoch = epoch, .rank = 2, .steps = 1}, pair.one.self);
  CHECK(pair.zero.stage.none<msg::RunnerStep>());
  CHECK(pair.zero.stage.none<msg::StepMail>());
  pair.zero.stage.give(msg::StepMail{.epoch = epoch, .rank = 1, .steps = 1}, pair.one.self);
  CHECK(pair.zero.step().step == 1);
}

TEST_CASE("a step that sends too much, or to no rank, counts as a crash") {
  Pair pair;
  pair.start();
  pair.zero.step(std::vector<msg::StepMessage>(service_limits::step_messages + 1));
  pair.one.step({{.rank = 2}});
  for (Seated* rank : {&pair.zero, &pair.one}) {
    CHECK(rank->report().trouble == msg::Trouble::crashed);
    CHECK(rank->stage.none<msg::StepMail>());
  }
}

TEST_CASE("ranks take a checkpoint at one barrier, once it is due for all") {
  Pair pair(1000);
  pair.start();
  pair.zero.stage.pass(1s);
  pair.step();
  CHECK(pair.zero.stage.none<msg::RunnerFreeze>());
  pair.one.stage.pass(1s);
  pair.step();
  for (Seated* rank : {&pair.zero, &pair.one}) {
    CHECK(rank->stage.none<msg::RunnerStep>());
    rank->store("new");
    CHECK(rank->report().stored.at(0).steps == 2);
    CHECK_FALSE(rank->report().stored.at(0).final);
    rank->run();
  }
  pair.pass(1s);
  SUBCASE("the next follows a period after one that is committed") {
    for (Seated* rank : {&pair.zero, &pair.one}) {
      rank->assignment.checkpoint = rank->report().stored;
      rank->stage.give(rank->assignment);
    }
  }
  SUBCASE("and later after one that is not") {
    pair.step();
    CHECK(pair.zero.stage.none<msg::RunnerFreeze>());
    pair.pass(service_settings.first_uncommitted_wait);
  }
  pair.step();
  pair.zero.stage.take<msg::RunnerFreeze>();
}

TEST_CASE(
    "one rank that has to stop brings all to a barrier, whose messages travel with the views") {
  Pair pair;
  pair.start();
  pair.one.stage.give(msg::ServicePark{});
  CHECK(pair.one.stage.take<msg::RunnerHurry>()->step == 0);
  pair.one.step();
  pair.one.stage.take<msg::StepMail>();
  pair.pass(100ms);
  pair.exchange();
  CHECK(pair.zero.stage.take<msg::RunnerHurry>()->step == 0);
  pair.zero.step({{.rank = 1, .bytes = bytes("on its way")}});
  pair.exchange();
  Pair next(0, pair.zero.store("zero"), pair.one.store("one"));
  for (Seated* rank : {&pair.zero, &pair.one}) {
    CHECK(rank->report().phase == msg::Phase::ended);
    CHECK(rank->report().stored.at(0).final);
    CHECK(rank->report().stored.at(0).steps == 1);
    CHECK(rank->stage.none<msg::RunnerRun>());
  }
  next.start();
  CHECK(next.one.step() ==
        msg::RunnerStep{.step = 7, .messages = {{.bytes = bytes("on its way")}}});
  next.zero.step();
  next.exchange();
  CHECK(next.one.step().messages.empty());
}

TEST_CASE("a rank that cannot reach a barrier stores nothing") {
  Pair pair;
  pair.start();
  pair.zero.permit(8s);
  SUBCASE("it waits for the scheduler's word when it is retired") {
    pair.zero.assignment.duty = msg::Duty::retire;
    pair.zero.stage.give(pair.zero.assignment);
    pair.zero.step();
    pair.pass(10min);
    CHECK(pair.zero.stage.none<msg::RunnerEnd>());
  }
  SUBCASE("it lets its member stop once its permit has run out") {
    pair.zero.stage.give(msg::ServicePark{});
    pair.zero.step();
    pair.pass(9s);
    CHECK(pair.zero.stage.none<msg::RunnerEnd>());
    pair.pass(1s);
    pair.zero.stage.take<msg::RunnerEnd>();
  }
  SUBCASE("it is killed if its own step hangs") {
    pair.zero.permit();
    pair.zero.assignment.duty = msg::Duty::retire;
    pair.zero.stage.give(pair.zero.assignment);
    pair.pass(5min);
    CHECK(pair.zero.report().trouble == msg::Trouble::crashed);
  }
  CHECK(pair.zero.stage.none<msg::RunnerSave>());
}

}  // namespace mesh::test::rank_test
