// What the dispatcher tells those who watch, and the event book.
#include "jobs/lease.hpp"
#include "jobs/watcher_settings.hpp"
#include "leader.hpp"
#include "schema/consensus.hpp"

namespace mesh::test::watching_test {

using msg::JobState;
using msg::LeaseEnding;

constexpr JobId job{1};

struct Watched : Leader {
  using Leader::Leader;

  msg::JobTimeline timeline() {
    stage.give(msg::JobTimelineQuery{.job = job});
    return stage.take<msg::JobTimeline>().message;
  }

  /// As if the book had so many pending jobs, and open items.
  msg::JobTotals totals(std::uint64_t jobs = 1, std::uint64_t items = 0) {
    stage.give(msg::JobTotals{.jobs = {0, jobs, 0, 0, 0, 0, 0}, .items_queued = items});
    return stage.take<msg::JobTotals>().message;
  }

  std::vector<msg::NoteEvents> notes() {
    std::vector<msg::NoteEvents> all;
    for (const auto& sent : stage.take_all<msg::Propose>()) {
      if (auto note = Payload{sent->kind, sent->body}.as<msg::NoteEvents>()) all.push_back(*note);
    }
    return all;
  }

  void break_off(const msg::Grant& grant, std::string_view why) {
    stage.give(
        msg::Exited{.role = Role::lease, .key = raw(grant.lease), .failure = std::string{why}});
  }
};

TEST_CASE("a lease is on the timeline while it is open, and after its job has gone") {
  Watched leader({1});
  leader.open(job, 1);
  const msg::Grant grant = leader.grants(ada).at(0);
  leader.stage.pass(300ms);
  CHECK(leader.timeline().leases.at(0).ending() == LeaseEnding::open);

  leader.finish(ada, grant, 300ms);
  leader.stage.give(msg::JobAdvanced{.job = job, .over = true});
  leader.stage.pass(1min);
  const msg::JobTimeline timeline = leader.timeline();
  constexpr std::uint64_t start_ms = Stage::start_wall_ms;
  const msg::LeaseSpan whole{grant.lease, ada, MemberId::none,   start_ms, start_ms + 300,
                             1,           1,   LeaseEnding::done};
  CHECK(timeline.leases == std::vector{whole});
  CHECK(timeline.since_ms == start_ms);
  REQUIRE(timeline.rates.size() == 1);
  CHECK(timeline.rates[0].rate() == doctest::Approx(1 / 0.3));
  CHECK_MESSAGE(leader.notes().empty(), "nothing was stolen, and nothing expired");
}

TEST_CASE("a lost lease and a stopped one say so, once each") {
  Watched leader({1, 1});
  leader.open(job, 2);
  leader.break_off(leader.grants(ada).at(0), Lease::holder_lost);
  msg::LeaseState emptied = Leader::state_of(leader.grants(bob).at(0));
  leader.stage.pass(1s);
  leader.stage.give(msg::JobAdvanced{.job = job, .over = true});
  emptied.left = 0;
  leader.say(bob, emptied);
  const auto leases = leader.timeline().leases;
  REQUIRE(leases.size() == 2);
  for (const msg::LeaseSpan& span : leases) {
    CHECK(span.ending() == (span.member() == ada ? LeaseEnding::lost : LeaseEnding::stopped));
  }
  CHECK(leader.totals().expiries == 0);
}

TEST_CASE("expiries within a second share a command, and none follows while nothing happens") {
  Watched leader({1, 1});
  leader.open(job, 2);
  leader.break_off(leader.grants(ada).at(0), Lease::expired);
  leader.stage.pass(900ms);
  leader.break_off(leader.grants(bob).at(0), Lease::expired);
  CHECK(leader.notes().empty());
  leader.stage.pass(100ms);
  const auto notes = leader.notes();
  REQUIRE(notes.size() == 1);
  CHECK(notes[0].term == Leader::term);
  REQUIRE(notes[0].events.size() == 2);
  CHECK(notes[0].events[1] == msg::FleetEvent{.wall_ms = Stage::start_wall_ms + 900,
                                              .kind = msg::EventKind::expired,
                                              .member = bob,
                                              .job = job,
                                              .amount = 1});
  CHECK(leader.timeline().leases.at(0).ending() == LeaseEnding::expired);
  CHECK(leader.totals().expiries == 2);
  leader.stage.pass(1min);
  CHECK(leader.notes().empty());
}

TEST_CASE("a steal marks both leases, is counted, and becomes an event") {
  msg::JobOpened old = Leader::job_of(job, 1000);
  old.inherited = true;
  Watched leader({1, 1}, {old});
  msg::LeaseState held{.lease = LeaseId{1},
                       .job = job,
                       .attempt = 1,
                       .slots = 1,
                       .left = 990,
                       .running = {10},
                       .done = 10,
                       .busy_ns = 1'000'000'000,
                       .owed = {{0, 1000}}};
  leader.answer_roll(ada);
  leader.answer_roll(bob, {held});
  held.cut = leader.stage.take<msg::Cut>()->serial;
  held.given = {{600, 1000}};
  held.left = 590;
  leader.say(bob, held);
  held.left = 0;
  held.done = 600;
  held.running.clear();
  leader.stage.give(
      msg::JobAdvanced{.job = job, .lease = held.lease, .member = bob, .settled = {{0, 600}}});
  leader.say(bob, held);

  const auto leases = leader.timeline().leases;
  REQUIRE(leases.size() == 2);
  CHECK(leases[0].ending() == LeaseEnding::stolen);
  CHECK(leases[0].items() == 1000);
  CHECK(leases[0].done() == 600);
  CHECK(leases[1].member() == ada);
  CHECK(leases[1].victim() == bob);
  CHECK(leases[1].items() == 400);
  CHECK(leader.totals().steals == 1);
  CHECK(leader.totals().items_stolen == 400);
  leader.stage.pass(1s);
  const msg::FleetEvent event = leader.notes().at(0).events.at(0);
  CHECK(event.kind == msg::EventKind::stolen);
  CHECK(event.member == bob);
  CHECK(event.other == ada);
  CHECK(event.amount == 400);
}

TEST_CASE("the jobs that hold leases are the running ones, and a member lists its busiest") {
  constexpr std::uint32_t cpus = 20;
  Watched leader({cpus});
  for (std::uint64_t id = 1; id <= 25; ++id) leader.open(JobId{id}, 1);
  const auto grants = leader.grants(ada);
  leader.start(ada, grants.back());

  const msg::JobTotals totals = leader.totals(25, 25);
  CHECK(totals.jobs[static_cast<std::size_t>(JobState::running)] == cpus);
  CHECK(totals.jobs[static_cast<std::size_t>(JobState::pending)] == 5);
  CHECK(totals.items_leased == cpus);
  CHECK(totals.items_queued == 5);
  CHECK(totals.leases_open == cpus);
  CHECK(totals.leases_granted == cpus);
  CHECK(totals.cpus_lent == cpus);

  leader.stage.give(msg::SiftJobs{});
  CHECK(leader.stage.take<msg::SiftJobs>()->running.size() == cpus);

  leader.stage.give(msg::MembersWorkQuery{.members = {ada, ada, MemberId{99}}});
  const auto lent = leader.stage.take<msg::MembersWork>()->members;
  REQUIRE(lent.size() == 1);
  CHECK(lent[0].cpus == cpus);
  CHECK(lent[0].jobs == cpus);
  REQUIRE(lent[0].work.size() == watcher_settings.jobs_per_member);
  CHECK(lent[0].work[0] == msg::JobWork{.job = grants.back().job, .running = 1});
}

}  // namespace mesh::test::watching_test
