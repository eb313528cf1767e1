// Jobs go where --select allows, and give way to a host's owner and to services.
#include "leader.hpp"

namespace mesh::test::yielding_test {

constexpr JobId job{1};
constexpr JobId other{2};

struct Yielding : Leader {
  using Leader::Leader;

  void survey(const std::vector<msg::Load>& loads) {
    stage.give(msg::Loads{.members = loads});
    stage.pass();
  }

  void reserve(const std::vector<msg::Reservation>& needs, std::uint64_t tag = 0) {
    stage.give(msg::Reserve{.members = needs}, local(Role::scheduler), tag);
    stage.pass();
  }

  /// The holder answers a recall: it keeps the first items, which run, and gives back the rest.
  void keep(MemberId member, const msg::Grant& grant, std::uint64_t running) {
    RangeSet rest{grant.items};
    rest.take_front(running);
    msg::LeaseState state = state_of(grant);
    state.left = running;
    state.cut = 1;
    state.given = rest.ranges();
    say(member, state);
  }

  std::string why(JobId id, std::size_t index) { return describe(id).verdicts.at(index).why; }
};

TEST_CASE("a job whose --select does not parse is refused") {
  const auto spec = read_spec(Leader::job_of(job, 1, {.select = "mem > 4"}).spec);
  REQUIRE(!spec);
  CHECK(spec.error().message.starts_with("--select, column 7"));
}

TEST_CASE("only selected members are lent items, and the others say which part they fail") {
  Yielding leader({1, 2});
  leader.open(job, 100, {.select = "mem > 1B && cpus >= 2"});
  CHECK(leader.grants(ada).empty());
  CHECK(!leader.grants(bob).empty());
  CHECK(leader.why(job, 0) == "--select needs cpus >= 2, and cpus is 1");
  CHECK(!leader.describe(job).verdicts.at(0).eligible);
}

TEST_CASE("a selection follows the load, which outlasts a change of the fleet") {
  Yielding leader({1});
  leader.open(job, 100, {.select = "cpu.use < 50%"});
  CHECK(leader.describe(job).waiting == "1 member: not selected by --select");
  CHECK(leader.why(job, 0) == "--select needs cpu.use < 50%, and cpu.use is unknown");
  leader.survey({{.member = ada, .cpu_use = 0.1}});
  const auto grants = leader.grants(ada);
  REQUIRE(grants.size() == 2);
  leader.show_fleet();
  leader.finish(ada, grants[0], 1ms);
  CHECK(leader.grants(ada).size() == 1);
  leader.survey({});
  leader.finish(ada, grants[1], 1ms);
  CHECK(leader.grants(ada).empty());
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("a selection names a peer by its name") {
  Yielding leader({1, 1, 1});
  leader.fleet.members[1].record[0].name = "bob";
  leader.show_fleet();
  leader.survey({{.member = ada, .round_trips = {{bob, 200}}},
                 {.member = MemberId{3}, .round_trips = {{bob, 30'000}}}});
  leader.open(job, 100, {.select = "rtt.bob < 1ms"});
  CHECK(!leader.grants(ada).empty());
  CHECK(leader.why(job, 2) == "--select needs rtt.bob < 1ms, and rtt.bob is 30ms");
}

TEST_CASE("a busy member finishes what runs, then takes one item at a time until it is quiet") {
  Yielding leader({4});
  leader.open(job, 1000);
  leader.open(other, 1000);
  const auto before = leader.grants(ada);
  leader.survey({{.member = ada, .busy = true}});
  const auto cuts = leader.stage.take_all<msg::Cut>();
  REQUIRE(cuts.size() == 2);
  CHECK(cuts[0]->count == UINT64_MAX);
  CHECK(cuts[0]->stop.empty());
  leader.keep(ada, before[1], 0);
  leader.keep(ada, before[0], 1);
  CHECK(leader.grants(ada).empty());
  CHECK(leader.why(job, 0) == "its owner is using it, so it takes one item at a time");

  leader.keep(ada, before[0], 0);
  const auto minimal = leader.grants(ada);
  REQUIRE(minimal.size() == 1);
  CHECK(minimal[0].slots == 1);
  CHECK(RangeSet{minimal[0].items}.count() == 1);
  leader.start(ada, minimal[0]);
  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Cut>());
  CHECK(leader.grants(ada).empty());

  leader.survey({{.member = ada}});
  CHECK(leader.grants(ada).at(0).slots == 4);
}

TEST_CASE("a busy member gets nothing that a quiet one can start, and steals nothing") {
  Yielding leader({8, 2});
  leader.survey({{.member = ada, .busy = true}});
  leader.open(job, 2);
  CHECK(leader.grants(ada).empty());
  for (const auto& grant : leader.grants(bob)) leader.finish(bob, grant, 1s);

  leader.open(other, 4, {.cpus = 2});
  const msg::Grant own = leader.grants(ada).at(0);
  const auto bobs = leader.grants(bob);
  leader.start(bob, bobs.at(0), 10s);
  leader.say(bob, Leader::state_of(bobs.at(1)));
  leader.finish(ada, own, 1ms);
  leader.finish(ada, leader.grants(ada).at(0), 1ms);
  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Cut>());
  leader.survey({});
  CHECK(leader.stage.take<msg::Cut>()->lease == bobs.at(1).lease);
}

TEST_CASE("under evict a busy member's items are stopped, and return with no attempt charged") {
  Yielding leader({1});
  leader.open(job, 1);
  const msg::Grant grant = leader.grants(ada).at(0);
  leader.start(ada, grant);
  leader.survey({{.member = ada, .busy = true, .when_busy = msg::WhenBusy::evict}});
  CHECK(leader.stage.take<msg::Cut>()->stop == grant.items);
  leader.keep(ada, grant, 0);
  leader.stage.pass(1s);
  CHECK(leader.grants(ada).empty());
  CHECK(leader.describe(job).waiting ==
        "1 member: its owner is using it, so its items are evicted");
  leader.survey({{.member = ada, .when_busy = msg::WhenBusy::evict}});
  const msg::Grant again = leader.grants(ada).at(0);
  CHECK(again.items == grant.items);
  CHECK(again.attempt == 1);
}

TEST_CASE("nothing is lent until the scheduler has said what services need") {
  Yielding leader({1}, {}, false);
  leader.open(job, 1);
  leader.stage.pass(1s);
  CHECK(leader.grants(ada).empty());
  CHECK(leader.describe(job).waiting == "a new leader is finding out what services need");
  leader.reserve({});
  CHECK(leader.grants(ada).size() == 1);
}

TEST_CASE("jobs get what services leave, and say so when that is nothing") {
  Yielding leader({4, 2, 2});
  leader.reserve({{ada, 3, 0}, {bob, 2, 0}, {MemberId{3}, 0, 950}});
  leader.open(job, 1000, {.mem_bytes = 100});
  CHECK(leader.grants(ada).at(0).slots == 1);
  CHECK(leader.grants(bob).empty());
  CHECK(leader.why(job, 1) == "services need 2 of its 2 CPUs");
  CHECK(leader.why(job, 2) == "services need 950B of its 1000B of memory");
  leader.reserve({});
  CHECK(leader.grants(bob).at(0).slots == 2);
}

TEST_CASE("a job that holds what a service needs is charged until its items end, then shrinks") {
  Yielding leader({4});
  leader.open(job, 1000);
  const auto before = leader.grants(ada);
  leader.stage.take_all<msg::JobGrants>();
  const auto held = [&] {
    leader.reserve({{ada, 2, 0}});
    return leader.stage.take<msg::JobGrants>()->members.at(0).cpus();
  };
  CHECK(held() == 4);
  const auto cuts = leader.stage.take_all<msg::Cut>();
  REQUIRE(cuts.size() == 2);
  CHECK(cuts[0]->stop.empty());
  leader.keep(ada, before[1], 0);
  leader.keep(ada, before[0], 3);
  CHECK(held() == 3);
  CHECK(leader.grants(ada).empty());
  leader.keep(ada, before[0], 2);
  CHECK(held() == 2);
  CHECK(leader.grants(ada).at(0).slots == 2);
  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("mail that comes before the jobs are known is kept, and the last Reserve is answered") {
  Dispatcher dispatcher;
  Stage stage{dispatcher, remote(ada, Role::dispatcher)};
  stage.give(msg::DispatcherStart{.term = Leader::term});
  stage.give(msg::Reserve{}, local(Role::scheduler), 1);
  stage.give(msg::Reserve{.members = {{ada, 1, 0}}}, local(Role::scheduler), 2);
  stage.give(msg::Loads{.members = {{.member = ada, .busy = true}}});
  stage.pass();
  stage.give(msg::JobsKnown{.term = Leader::term});
  stage.give(Leader({4}).fleet);
  stage.pass();
  CHECK(stage.none<msg::JobGrants>());
  stage.give(
      msg::Holdings{.term = Leader::term, .session = 1, .roll = stage.take<msg::RollCall>()->roll},
      remote(ada, Role::executor));
  const auto answer = stage.take<msg::JobGrants>();
  CHECK(answer.tag == 2);
  CHECK(answer->members.empty());
  stage.pass(1s);
  CHECK(stage.none<msg::JobGrants>());
  CHECK(dispatcher.board().ledger.room(ada, {.cpus = 1}) == 3);
  CHECK(dispatcher.board().holders.at(ada).busy());
  stage.give(Leader::job_of(job, 10));
  stage.pass();
  CHECK(stage.take_all<msg::LeaseStart>().size() == 1);
}

}  // namespace mesh::test::yielding_test
