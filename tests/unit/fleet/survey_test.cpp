// What the survey believes, for how long, and when it tells the leader's other actors.
#include "fleet/survey.hpp"

#include <cmath>

#include "support/stage.hpp"

namespace mesh::test::survey_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};

struct Surveying {
  Surveying() { stage.give(msg::Start{}); }

  void report(MemberId member, const msg::Load& load) {
    stage.give(load, remote(member, Role::monitor));
  }

  std::vector<msg::Load> published() {
    const auto first = stage.take<msg::Loads>();
    const auto second = stage.take<msg::Loads>();
    CHECK(first.to.role == Role::dispatcher);
    CHECK(second.to.role == Role::scheduler);
    CHECK(stage.none<msg::Loads>());
    return first->members;
  }

  std::vector<msg::Load> asked() {
    stage.outbox.clear();
    stage.give(msg::LoadsQuery{}, local(Role::desk));
    return stage.take<msg::Loads>()->members;
  }

  Survey survey;
  Stage stage{survey, remote(ada, Role::survey)};
};

TEST_CASE_FIXTURE(Surveying, "changes are published once a second, in member order") {
  report(bob, {.cpu_use = 0.1});
  CHECK(published().size() == 1);
  report(bob, {.cpu_use = 0.2});
  report(ada, {.cpu_use = 0.3});
  stage.pass(999ms);
  CHECK(stage.none<msg::Loads>());
  stage.pass(1ms);
  CHECK(published() ==
        std::vector<msg::Load>{{.member = ada, .cpu_use = 0.3}, {.member = bob, .cpu_use = 0.2}});
  report(ada, {.cpu_use = 0.3});
  stage.pass(5s);
  CHECK(stage.none<msg::Loads>());
}

TEST_CASE_FIXTURE(Surveying, "a change of busy does not wait") {
  report(ada, {});
  published();
  report(ada, {.busy = true});
  CHECK(published().at(0).busy);
  report(ada, {});
  CHECK(!published().at(0).busy);
}

TEST_CASE_FIXTURE(Surveying, "a load is forgotten ten seconds after its last report") {
  report(ada, {});
  report(bob, {});
  stage.pass(4s);
  report(bob, {});
  stage.pass(5999ms);
  CHECK(asked().size() == 2);
  stage.pass(1ms);
  CHECK(published() == std::vector<msg::Load>{{.member = bob}});
  stage.pass(4s);
  CHECK(published().empty());
}

TEST_CASE("a survey that knows nothing sets no timer") {
  Survey survey;
  for (const Payload& payload : {Payload{msg::Start{}}, Payload{msg::Tick{}}}) {
    Context context(remote(ada, Role::survey), Instant{1h}, 0);
    survey.receive({.payload = payload}, context);
    CHECK(context.effects().empty());
  }
}

TEST_CASE_FIXTURE(Surveying, "a member speaks only for itself, and nonsense becomes unknown") {
  report(bob, {.member = ada,
               .cpu_use = std::nan(""),
               .cpu_foreign = 1.5,
               .cpu_pressure = -7,
               .mem_pressure = HUGE_VAL,
               .mem_free_bytes = INT64_MIN,
               .when_busy = msg::WhenBusy{9},
               .round_trips = {{ada, UINT64_MAX}}});
  CHECK(asked() == std::vector<msg::Load>{{.member = bob}});
  report(bob, {.busy = true,
               .when_busy = msg::WhenBusy::ignore,
               .round_trips = std::vector<msg::RoundTrip>(5000)});
  CHECK(!asked().at(0).busy);
  CHECK(asked().at(0).round_trips.size() == 1024);
}

}  // namespace mesh::test::survey_test
