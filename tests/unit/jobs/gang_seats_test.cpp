// What becomes of a gang's seats: losses, drains, refusals, elections, and its actor's life.
#include "gangs.hpp"

namespace mesh::test::gang_seats_test {

constexpr JobId first{1};
constexpr JobId second{2};
constexpr JobId third{3};
constexpr MemberId nobody = MemberId::none;

const Address gang_actor = local(Role::gang, raw(first));

std::ptrdiff_t spawns(const Gangs& lab) {
  return std::count(lab.stage.spawned.begin(), lab.stage.spawned.end(), gang_actor);
}

void drain(Gangs& lab, MemberId member, std::uint64_t evict_at_ms = 0) {
  msg::MemberRecord& record = lab.fleet.members.at(raw(member) - 1).record.front();
  record.mode = msg::Mode::draining;
  record.evict_at_ms = evict_at_ms;
  lab.show_fleet();
}

TEST_CASE("a gang's actor lives from its first lease until its last has gone") {
  Gangs lab({2});
  lab.fleet.members[0].record[0].address = "m1:7000";
  lab.show_fleet();
  lab.run_gang(first, {.ranks = 2});
  CHECK(spawns(lab) == 1);
  CHECK(lab.told(first).complete);
  CHECK(lab.told(first).first_address == "m1:7000");
  lab.stage.pass(2s);
  CHECK(lab.stage.none<msg::GangSeats>());

  lab.stage.give(msg::Exited{.role = Role::gang, .key = raw(first), .failure = "it threw"});
  lab.stage.pass(job_settings.tick);
  CHECK(spawns(lab) == 2);

  lab.stage.give(msg::JobAdvanced{.job = first, .over = true});
  CHECK(lab.told(first).over);
  CHECK(lab.stops().size() == 2);
  lab.leave(first, 0);
  CHECK(lab.stage.stopped.empty());
  lab.leave(first, 1);
  CHECK(lab.stage.stopped == std::vector{gang_actor});

  // A retry's actor has the same address, so it waits for the old one's end.
  msg::JobOpened retried = Leader::job_of(first, 2, {.ranks = 2});
  retried.opening = 1;
  lab.stage.give(retried);
  lab.stage.pass();
  CHECK(spawns(lab) == 2);
  lab.stage.give(msg::Exited{.role = Role::gang, .key = raw(first)});
  CHECK(spawns(lab) == 3);
  CHECK(lab.told(first).opening == 1);
  CHECK(lab.members(first) == Members{ada, ada});
}

TEST_CASE("a lost rank goes to the member that has failed least, and among those the least used") {
  Gangs lab({1, 4, 4, 4});
  lab.run(second, {.on = {"m2"}}, {}, bob);
  lab.lose(bob);
  lab.stage.give(msg::JobAdvanced{.job = second, .over = true});
  lab.bring_back(bob);
  lab.run(third, {.on = {"m3"}}, {}, cat);
  lab.run_gang(first, {.spread = msg::Spread::spread, .ranks = 4});
  const auto rank_on = [&](MemberId member) {
    const Members members = lab.members(first);
    return static_cast<std::size_t>(std::find(members.begin(), members.end(), member) -
                                    members.begin());
  };
  const std::size_t lost = rank_on(ada);
  const auto leases = lab.cut_off(ada);
  CHECK(lab.members(first).at(lost) == nobody);
  lab.commit_loss(leases);
  CHECK(lab.members(first).at(lost) == dan);
  CHECK(lab.stops().empty());
}

TEST_CASE("the leases of one loss count once, and the counts of earlier terms count too") {
  Gangs lab({2, 2, 2});
  lab.stage.give(msg::JobsKnown{.term = Leader::term, .losses = {{.member = bob, .count = 3}}});
  lab.run_gang(first, {.ranks = 2});
  lab.lose(ada);
  std::set<std::uint64_t> episodes;
  for (const auto& proposal : lab.stage.take_all<msg::Propose>()) {
    episodes.insert(decode<msg::ItemsLost>(proposal->body).value().episode);
  }
  REQUIRE(episodes.size() == 1);
  CHECK(*episodes.begin() != 0);
  CHECK(lab.dispatcher.board().losses_of(ada) == 1);
  CHECK(lab.members(first) == Members{cat, cat});
}

TEST_CASE("a loss that came with the election counts once, however many gangs tell of it") {
  Gangs lab({2, 2});
  for (const std::uint64_t job : {1U, 2U}) {
    lab.stage.give(msg::ItemsLost{.member = ada}, local(Role::gang, job));
  }
  CHECK(lab.dispatcher.board().losses_of(ada) == 1);
  CHECK(decode<msg::ItemsLost>(lab.stage.take<msg::Propose>()->body).value().episode != 0);
  CHECK(lab.stage.none<msg::Propose>());

  lab.run_gang(first, {.ranks = 4});
  lab.lose(ada);
  CHECK(lab.dispatcher.board().losses_of(ada) == 2);
}

TEST_CASE("a lost rank goes ahead of a job of higher priority, for a slot and for a count") {
  Gangs lab({1, 1, 1}, {.limits = {{.name = "two", .resource = "items", .most = 2000}}});
  lab.run_gang(first, {.ranks = 2});
  lab.open(second, 5, {.priority = 9});
  const auto leases = lab.cut_off(bob);
  lab.stage.pass(job_settings.tick);
  lab.commit_loss(leases);
  CHECK(lab.members(first) == Members{ada, cat});
  CHECK(lab.slots(second) == 0);
}

TEST_CASE("without a replacement, a command gives its seats back soon and a program much later") {
  Gangs lab({1, 1});
  Duration patience = placing_settings.brief_patience;
  SUBCASE("a command") {
    lab.run_gang(first, {.ranks = 2});
  }
  SUBCASE("a program") {
    lab.run_gang(first, Gangs::program({.ranks = 2}));
    patience = placing_settings.long_patience;
  }
  lab.lose(bob);
  CHECK(lab.describe(first).waiting.starts_with(
      "lacks 1 of its 2 ranks, and there is room for none"));
  lab.stage.pass(patience - 1s);
  CHECK(lab.stops().empty());
  lab.stage.pass(2s);
  CHECK(lab.stops().size() == 1);
  lab.bring_back(bob);
  CHECK(lab.cpus(bob) == 0);
  lab.leave(first, 0);
  CHECK(lab.members(first) == Members{ada, bob});
}

TEST_CASE("of two programs that each hold what the other lacks, the later gives way") {
  Gangs lab({2, 2});
  lab.run_gang(first, Gangs::program({.spread = msg::Spread::spread, .ranks = 2}));
  lab.run_gang(second, Gangs::program({.spread = msg::Spread::spread, .ranks = 2}));
  lab.lose(bob);
  lab.stage.pass(placing_settings.brief_patience + 1s);
  const auto stops = lab.stops();
  REQUIRE(stops.size() == 1);
  CHECK(stops[0].lease == lab.told(second).seats[0].lease());
  lab.leave(second, 0);
  CHECK(lab.members(first) == Members{ada, ada});
}

TEST_CASE("a program that lacks a rank gives its seats to an earlier gang that can start in them") {
  Gangs lab({2, 1});
  lab.run_gang(second, Gangs::program({.ranks = 3}));
  lab.lose(bob);
  SUBCASE("a later one waits") {
    lab.open_gang(first, {.priority = -1, .ranks = 2});
    lab.stage.pass(2 * placing_settings.brief_patience);
    CHECK(lab.stops().empty());
  }
  SUBCASE("an earlier one starts") {
    lab.open_gang(first, {.ranks = 2});
    lab.stage.pass(2 * placing_settings.brief_patience);
    CHECK(lab.stops().size() == 2);
    lab.leave(second, 0);
    lab.leave(second, 1);
    CHECK(lab.members(first) == Members{ada, ada});
  }
}

TEST_CASE("a drain waits for a command until its eviction, which stops every rank") {
  Gangs lab({1, 1, 1});
  lab.run_gang(first, {.ranks = 2});
  drain(lab, bob, Stage::start_wall_ms + 3'600'000'000);
  lab.stage.pass(2s);
  CHECK(lab.stops().empty());
  drain(lab, bob, 1);
  lab.stage.pass(1s);
  CHECK(lab.stops().size() == 2);
  lab.leave(first, 1);
  CHECK(lab.cpus(cat) == 0);
  lab.leave(first, 0);
  CHECK(lab.members(first) == Members{ada, cat});
}

TEST_CASE("a drain moves a program's rank once another member has room, which is kept for it") {
  Gangs lab({1, 1, 1});
  lab.run_gang(first, Gangs::program({.ranks = 2}));
  const msg::Grant other = lab.run(second, {}, {}, cat);
  lab.open(third, 1);
  drain(lab, bob);
  lab.stage.pass(2s);
  CHECK(lab.stops().empty());
  lab.finish(cat, other, 1s);
  lab.stage.pass(1s);
  const auto stops = lab.stops();
  REQUIRE(stops.size() == 1);
  CHECK(stops[0].lease == lab.told(first).seats[1].lease());
  lab.leave(first, 1);
  CHECK(lab.members(first) == Members{ada, cat});
}

TEST_CASE("a rank that one member refuses goes elsewhere, or waits for a check to pass there") {
  SUBCASE("elsewhere") {
    Gangs lab({1, 1, 1});
    lab.open_gang(first, {.ranks = 2});
    lab.leave(first, 1, msg::Refusal::missing);
    CHECK(lab.members(first) == Members{ada, cat});
  }
  SUBCASE("nowhere else") {
    Gangs lab({1, 1});
    lab.open_gang(first, {.ranks = 2});
    lab.leave(first, 1, msg::Refusal::missing);
    lab.stage.pass(placing_settings.brief_patience + 1s);
    lab.leave(first, 0);
    lab.stage.pass(5s);
    CHECK(lab.slots(first) == 0);
    CHECK(lab.describe(first).waiting.find("it cannot run it") != std::string::npos);
    const auto check = lab.stage.take<msg::CheckJob>();
    lab.stage.give(msg::Done{}, check.to, check.tag);
    lab.stage.pass();
    CHECK(lab.slots(first) == 2);
  }
}

TEST_CASE("a gang fails when too few members are left that have not found its program unusable") {
  Gangs lab({1, 1, 1});
  lab.open_gang(first, Gangs::program({.ranks = 2}));
  lab.leave(first, 0, msg::Refusal::unusable);
  lab.leave(first, 1, msg::Refusal::unusable);
  lab.stage.pass(placing_settings.brief_patience + 1s);
  lab.leave(first, 0);
  lab.stage.pass(job_settings.tick);
  const auto end = decode<msg::EndJob>(lab.stage.take<msg::Propose>()->body).value();
  CHECK(end.state == msg::JobState::failed);
  CHECK(end.reason == "it cannot run it");
}

TEST_CASE("a hold lets a whole gang run on, and takes all the seats of one that has not begun") {
  Gangs lab({1, 1});
  msg::JobOpened held = Leader::job_of(first, 0, {.ranks = 2});
  held.items.clear();
  held.held = true;
  SUBCASE("running") {
    lab.run_gang(first, {.ranks = 2});
    lab.stage.give(held);
    lab.stage.pass(10s);
    CHECK(lab.stops().empty());
  }
  SUBCASE("starting") {
    lab.open_gang(first, {.ranks = 2});
    lab.stage.give(held);
    lab.leave(first, 1);
    CHECK(lab.stops().size() == 1);
    lab.leave(first, 0);
    CHECK(lab.slots(first) == 0);
    held.held = false;
    lab.stage.give(held);
    lab.stage.pass();
    CHECK(lab.slots(first) == 2);
  }
}

TEST_CASE("a new leader adopts the seats, and neither cuts nor lends") {
  msg::JobOpened job = Leader::job_of(first, 2, {.ranks = 2});
  job.inherited = true;
  Gangs lab({2, 2, 2}, {}, {job});
  const auto seat = [](std::uint64_t lease, std::uint64_t rank) {
    return msg::LeaseState{.lease = LeaseId{lease},
                           .job = first,
                           .attempt = 1,
                           .slots = 1,
                           .left = 1,
                           .running = {rank},
                           .owed = {only(rank)}};
  };
  lab.answer_roll(ada, {seat(11, 0)});
  lab.stage.pass(2 * placing_settings.brief_patience);
  CHECK(lab.members(first) == Members{ada, nobody});
  CHECK_FALSE(lab.told(first).complete);
  std::size_t stale = 0;
  SUBCASE("as they were") {
    lab.answer_roll(cat);
  }
  SUBCASE("but for one that had been replaced") {
    lab.answer_roll(cat, {seat(12, 1)});
    stale = 1;
  }
  lab.answer_roll(bob, {seat(13, 1)});
  CHECK(lab.told(first).complete);
  lab.stage.pass(2 * placing_settings.brief_patience);
  CHECK(lab.members(first) == Members{ada, bob});
  CHECK(lab.stops().size() == stale);
  for (const MemberId member : {ada, bob, cat}) CHECK(lab.grants(member).empty());
}

}  // namespace mesh::test::gang_seats_test
