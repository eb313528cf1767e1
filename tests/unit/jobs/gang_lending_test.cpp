// Where a gang's ranks are seated, when they wait, and what is kept for them.
#include "carded.hpp"
#include "gangs.hpp"

namespace mesh::test::gang_lending_test {

constexpr JobId first{1};
constexpr JobId second{2};
constexpr JobId third{3};
constexpr JobId fourth{4};

TEST_CASE("each rank gets a lease of its own, on few members and next to its neighbours") {
  Gangs lab({1, 3, 2});
  lab.open_gang(first, {.ranks = 5});
  CHECK(lab.members(first) == Members{bob, bob, bob, cat, cat});
  const auto grants = lab.grants(bob);
  REQUIRE(grants.size() == 3);
  for (std::uint64_t rank = 0; rank < 3; ++rank) {
    CHECK(grants[rank].items == std::vector{only(rank)});
    CHECK(grants[rank].slots == 3);
    CHECK(grants[rank].lease == lab.told(first).seats[rank].lease());
  }
  CHECK(lab.cpus(bob) == 3);
  CHECK(lab.cpus(ada) == 0);
}

TEST_CASE("the largest gang takes the roomiest members of a large fleet") {
  std::vector<std::uint32_t> cpus(400, 2);
  std::fill(cpus.end() - 128, cpus.end(), 8);
  Gangs lab(cpus);
  lab.open_gang(first, {.ranks = 1024});
  Members members = lab.members(first);
  REQUIRE(members.size() == 1024);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  CHECK(members.size() == 128);
}

TEST_CASE("a gang gets nothing until all its ranks fit, and says what it waits for") {
  Gangs lab({2, 2});
  const msg::Grant other = lab.run(first, {.on = {"m1"}});
  lab.open_gang(second, {.ranks = 4});
  lab.stage.pass(1s);
  CHECK(lab.slots(second) == 0);
  CHECK(lab.members(second).empty());
  const msg::JobView view = lab.describe(second);
  CHECK(view.waiting ==
        "needs 4 ranks at once, and there is room for 3; 1 member: has room for 1 rank; 1 member: "
        "has room for 2 ranks");
  CHECK(view.never.empty());
  lab.finish(ada, other, 1s);
  CHECK(lab.slots(second) == 4);
}

TEST_CASE("a gang that the fleet could never hold says so, and keeps nothing from others") {
  Gangs lab({2, 2},
            {.limits = {{.name = "few", .users = {"eve"}, .resource = "cpus", .most = 2000}}});
  SUBCASE("for its size") {
    lab.open_gang(first, {.ranks = 5});
    CHECK(lab.describe(first).never ==
          "it needs 5 ranks at once, and the 2 members that could run it would hold 4");
  }
  SUBCASE("for its bound on each member") {
    lab.open_gang(first, {.ranks = 3, .ranks_per_member = 1});
    CHECK(lab.describe(first).never ==
          "it needs 3 ranks at once, at most 1 on a member, and the 2 members that could run it "
          "would hold 2");
  }
  SUBCASE("for a limit") {
    lab.open_gang(first, {.user = "eve", .ranks = 3});
    CHECK(lab.describe(first).never ==
          "it needs 3 ranks at once, and the limit few is enough for 2 ranks");
  }
  lab.open(second, 4);
  CHECK(lab.slots(first) == 0);
  CHECK(lab.slots(second) == 4);
}

TEST_CASE("--spread and --ranks-per-member put a gang on more members") {
  Gangs lab({4, 4, 4});
  SUBCASE("spread") {
    lab.open_gang(first, {.spread = msg::Spread::spread, .ranks = 4});
    CHECK(lab.members(first) == Members{ada, ada, bob, cat});
  }
  SUBCASE("bounded") {
    lab.open_gang(first, {.ranks = 4, .ranks_per_member = 2});
    CHECK(lab.members(first) == Members{ada, ada, bob, bob});
  }
}

TEST_CASE("members with short round trips are chosen, though a distant one has more room") {
  Gangs lab({3, 2, 1, 1});
  const auto trips = [](MemberId member, std::vector<msg::RoundTrip> to) {
    return msg::Load{.member = member, .round_trips = std::move(to)};
  };
  lab.stage.give(
      msg::Loads{.members = {trips(ada, {{bob, 40'000}, {cat, 40'000}, {dan, 40'000}}),
                             trips(cat, {{bob, 200}, {dan, 200}}), trips(dan, {{cat, 200}})}});
  lab.open_gang(first, {.ranks = 4});
  CHECK(lab.members(first) == Members{bob, bob, cat, dan});
}

TEST_CASE("limits count over all the ranks together") {
  SUBCASE("one for the fleet, which a later job cannot nibble at") {
    Gangs lab({8}, {.limits = {{.name = "three", .resource = "items", .most = 3000}}});
    const msg::Grant other = lab.run(first, {});
    lab.open_gang(second, {.ranks = 3});
    lab.open(third, 1);
    CHECK(lab.slots(second) + lab.slots(third) == 0);
    CHECK(
        lab.describe(second).waiting.starts_with("needs 3 ranks at once, and there is room for 2; "
                                                 "limit three: 1 of 3 in use, and it needs 3"));
    lab.finish(ada, other, 1s);
    CHECK(lab.slots(second) == 3);
    CHECK(lab.slots(third) == 0);
  }
  SUBCASE("one that two of the members share") {
    Gangs lab(
        {4, 4, 2},
        {.limits = {{.name = "pair", .hosts = {"m1", "m2"}, .resource = "items", .most = 3000}}});
    lab.open_gang(first, {.ranks = 5});
    CHECK(lab.cpus(ada) + lab.cpus(bob) == 3);
    CHECK(lab.cpus(cat) == 2);
  }
}

TEST_CASE("ranks that need cards each get their own, within the member's CPUs") {
  Carded fleet({host_with(2, 3), host_with(8, 1)});
  fleet.open(first, 4, {.gpu_millis = 1000, .ranks = 4});
  CHECK(fleet.cards_granted(ada).empty());
  fleet.open(second, 3, {.gpu_millis = 1000, .ranks = 3});
  CHECK(fleet.cards_granted(ada) == std::vector<CardSet>{1, 2});
  CHECK(fleet.cards_granted(bob) == std::vector<CardSet>{1});
}

TEST_CASE("a stream of later jobs does not starve a gang") {
  Gangs lab({1, 1});
  const msg::Grant on_ada = lab.run(first, {.on = {"m1"}});
  const msg::Grant on_bob = lab.run(second, {.on = {"m2"}}, {}, bob);
  lab.open_gang(third, {.ranks = 2});
  lab.open(fourth, 100);
  lab.stage.pass(1s);
  lab.finish(ada, on_ada, 1s);
  lab.stage.pass(1s);
  CHECK(lab.slots(fourth) == 0);
  CHECK(lab.describe(fourth).waiting.find("kept for job 3") != std::string::npos);
  lab.finish(bob, on_bob, 1s);
  CHECK(lab.members(third) == Members{ada, bob});
}

TEST_CASE("a gang keeps each CPU of a wide rank as it comes free, on a fleet that had none") {
  Gangs lab({2});
  const msg::Grant one = lab.run(first, {});
  const msg::Grant other = lab.run(second, {});
  lab.open_gang(third, {.cpus = 2, .ranks = 1});
  lab.open(fourth, 100);
  lab.stage.pass(1s);
  lab.finish(ada, one, 1s);
  lab.stage.pass(1s);
  CHECK(lab.slots(fourth) == 0);
  lab.finish(ada, other, 1s);
  CHECK(lab.slots(third) == 1);
}

TEST_CASE("a gang that waits for a card keeps the cards, and leaves the CPUs to others") {
  Carded fleet({host_with(4, 2)});
  fleet.open(first, 1, {.gpu_millis = 1000});
  const msg::Grant holder = fleet.grants(ada).at(0);
  fleet.start(ada, holder);
  fleet.open(second, 2, {.gpu_millis = 1000, .ranks = 2});
  fleet.open(third, 1, {.gpu_millis = 1000});
  fleet.open(fourth, 1);
  const auto meanwhile = fleet.grants(ada);
  REQUIRE(meanwhile.size() == 1);
  CHECK(meanwhile[0].job == fourth);
  fleet.finish(ada, holder, 1s);
  CHECK(fleet.dispatcher.board().jobs.at(second).charged == 2);
}

TEST_CASE("what ends before a gang is due, or fits beside it, is let into the gap") {
  Gangs lab({1, 2});
  lab.run(first, {.item_timeout_ms = 60'000, .on = {"m1"}});
  lab.open_gang(second, {.ranks = 2, .ranks_per_member = 1});
  lab.open(third, 5);
  CHECK(lab.slots(third) == 1);
  lab.open_gang(fourth, {.item_timeout_ms = 100'000, .ranks = 1});
  CHECK(lab.slots(fourth) == 0);
  lab.open_gang(JobId{5}, {.item_timeout_ms = 10'000, .ranks = 1});
  CHECK(lab.slots(JobId{5}) == 1);
}

TEST_CASE("a seat that has not begun is neither stolen nor recalled for another job") {
  Gangs lab({2, 2});
  lab.open_gang(first, {.ranks = 2});
  for (const msg::Grant& grant : lab.grants(ada)) lab.say(ada, Leader::state_of(grant));
  lab.open(second, 10, {.priority = 5, .cpus = 2});
  lab.stage.pass(2s);
  CHECK(lab.stage.none<msg::Cut>());
  CHECK(lab.slots(first) == 2);
}

const msg::Policy preempting{
    .queues = {{.name = "low", .warning_signal = 10, .warning_grace_ms = 700},
               {.name = "safe"},
               {.name = "urgent", .priority = 1, .preempts = {"low"}}}};

TEST_CASE("a gang preempts only if that makes room for all its ranks, and no more than it needs") {
  Gangs lab({2, 2}, preempting);
  lab.run(first, {.on = {"m1"}, .queue = "safe"}, 9s);
  lab.run(second, {.on = {"m1"}, .queue = "low"}, 9s);
  const msg::Grant young = lab.run(third, {.on = {"m2"}, .queue = "low"}, 5s, bob);
  SUBCASE("too many") {
    lab.open_gang(fourth, {.queue = "urgent", .ranks = 4});
    lab.stage.pass(1s);
    CHECK(lab.stops().empty());
  }
  SUBCASE("one is enough") {
    lab.open_gang(fourth, {.queue = "urgent", .ranks = 2});
    lab.stage.pass(1s);
    const auto stops = lab.stops();
    REQUIRE(stops.size() == 1);
    CHECK(stops[0].lease == young.lease);
    lab.give_back(bob, young);
    CHECK(lab.members(fourth) == Members{bob, bob});
  }
}

TEST_CASE("a preempted command gives up all its seats, and comes back only as a whole") {
  Gangs lab({2, 1}, preempting);
  lab.run_gang(first, {.queue = "low", .ranks = 3});
  lab.open(second, 1, {.on = {"m2"}, .queue = "urgent"});
  const auto stops = lab.stops();
  REQUIRE(stops.size() == 3);
  for (const msg::Cut& stop : stops) {
    CHECK(stop.signal == 10);
    CHECK(stop.grace_ms == 700);
  }
  CHECK(lab.told(first).seats[0].leaving());
  for (const std::uint64_t rank : {0U, 1U, 2U}) lab.leave(first, rank);
  CHECK(lab.slots(first) == 0);
  CHECK(lab.describe(first).preempted == 3);
  lab.finish(bob, lab.grants(bob).at(0), 1s);
  CHECK(lab.slots(first) == 3);
}

TEST_CASE("a preempted program gives up one seat, and does not take it back from the preemptor") {
  Gangs lab({2, 1}, preempting);
  lab.run_gang(first, Gangs::program({.queue = "low", .ranks = 3}));
  lab.open(second, 1, {.on = {"m2"}, .queue = "urgent"});
  CHECK(lab.stops().size() == 1);
  lab.leave(first, 2);
  lab.stage.pass(10s);
  CHECK(lab.slots(second) == 1);
  CHECK(lab.members(first) == Members{ada, ada, MemberId::none});
  CHECK(lab.stops().empty());
}

}  // namespace mesh::test::gang_lending_test
