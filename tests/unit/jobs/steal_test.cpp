// Who steals what.
#include "leader.hpp"

namespace mesh::test::steal_test {

constexpr JobId job{1};
constexpr MemberId cyd{3};

/// Ada is idle and does 100 items a second; each other member holds 1,000, at its own rate.
struct Endgame : Leader {
  explicit Endgame(const std::vector<std::uint64_t>& rates)
      : Leader(std::vector<std::uint32_t>(rates.size() + 1, 1), {inherited(rates.size())}) {
    const msg::Grant own{
        .lease = LeaseId{1}, .job = job, .items = {{0, 100}}, .attempt = 1, .slots = 1};
    msg::LeaseState state = state_of(own);
    state.owed = own.items;
    answer_roll(ada, {state});
    finish(ada, own, 1s);
    for (std::uint64_t i = 0; i < rates.size(); ++i) {
      const std::uint64_t first = 100 + 1000 * i;
      held.push_back({.lease = LeaseId{i + 2},
                      .job = job,
                      .attempt = 1,
                      .slots = 1,
                      .left = 1000,
                      .running = {first},
                      .done = rates[i],
                      .busy_ns = 1'000'000'000,
                      .owed = {{first, first + 1000}}});
      answer_roll(MemberId{i + 2}, {held.back()});
    }
  }

  static msg::JobOpened inherited(std::uint64_t holders) {
    msg::JobOpened opened = job_of(job, 100 + 1000 * holders);
    opened.inherited = true;
    return opened;
  }

  std::vector<msg::LeaseState> held;
};

TEST_CASE("an idle member takes the tail of the slowest lease, split by the two rates") {
  Endgame leader({100, 25});
  const auto cut = leader.stage.take<msg::Cut>();
  CHECK(cut->lease == leader.held[1].lease);
  CHECK(cut->count == 800);

  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Cut>());
  CHECK_MESSAGE(leader.grants(ada).empty(), "nothing is lent before the holder confirms");

  msg::LeaseState confirmed = leader.held[1];
  confirmed.left = 210;
  confirmed.cut = cut->serial;
  confirmed.given = {{1310, 2100}};
  leader.say(cyd, confirmed);
  CHECK(leader.grants(ada).at(0).items == confirmed.given);
  CHECK(leader.describe(job).stolen == 790);
}

TEST_CASE("a lease with under 500 ms left is not worth stealing, unless its holder is cordoned") {
  Endgame leader({2100});
  CHECK(leader.stage.none<msg::Cut>());
  leader.fleet.members[1].record[0].mode = msg::Mode::cordoned;
  leader.show_fleet();
  CHECK(leader.stage.take<msg::Cut>()->count == 999);
}

TEST_CASE("a holder with a good rate is judged by its lease's own progress when that is slower") {
  Leader leader({1, 1});
  leader.open(job, 12);
  auto adas = leader.grants(ada);
  const auto bobs = leader.grants(bob);
  leader.finish(bob, bobs[0], 2ms);
  leader.start(bob, bobs[1]);
  for (const auto& next : leader.grants(bob)) leader.say(bob, Leader::state_of(next));
  for (; !adas.empty(); adas = leader.grants(ada)) {
    for (const auto& grant : adas) leader.finish(ada, grant, 1ms);
  }
  CHECK(leader.stage.none<msg::Cut>());
  leader.start(bob, bobs[1], 1s);
  leader.stage.pass(250ms);
  CHECK(leader.stage.take<msg::Cut>()->count == 1);
}

TEST_CASE("a lease that had nothing to give is not cut again at once") {
  Endgame leader({25});
  msg::LeaseState state = leader.held.at(0);
  state.cut = leader.stage.take<msg::Cut>()->serial;
  leader.say(bob, state);
  leader.show_fleet();
  CHECK(leader.stage.none<msg::Cut>());
  leader.stage.pass(1s);
  CHECK(leader.stage.take<msg::Cut>()->lease == state.lease);
}

TEST_CASE("a holder that starts nothing loses its items, but not to one that has done no better") {
  Leader leader({1, 1});
  leader.open(job, 1);
  const msg::Grant first = leader.grants(ada).at(0);
  leader.say(ada, Leader::state_of(first));
  leader.stage.pass(700ms);
  CHECK(leader.stage.take<msg::Cut>()->count == 1);
  leader.say(ada, {.lease = first.lease, .job = job, .attempt = 1, .cut = 1, .given = first.items});
  leader.say(bob, Leader::state_of(leader.grants(bob).at(0)));
  leader.stage.pass(2s);
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("a member that runs fewer items than it may does not steal from itself") {
  Leader leader({200});
  leader.open(job, 150);
  for (const auto& grant : leader.grants(ada)) leader.start(ada, grant, 10s);
  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("a later job gives way to a steal for an earlier one") {
  Endgame leader({2100});
  leader.open(JobId{2}, 1000);
  const auto later = leader.grants(ada);
  leader.held[0].busy_ns += 5'000'000'000;
  leader.say(bob, leader.held[0]);
  leader.stage.pass(250ms);
  CHECK(leader.stage.take<msg::Cut>()->lease == later.at(0).lease);
}

}  // namespace mesh::test::steal_test
