// Lending, taking back and adopting.
#include "jobs/lease.hpp"
#include "jobs/settings.hpp"
#include "leader.hpp"
#include "schema/consensus.hpp"

namespace mesh::test::dispatcher_test {

constexpr JobId job{1};
constexpr JobId other{2};

TEST_CASE("a member holds the running lease and the next, which adds no slots") {
  Leader leader({4});
  leader.open(job, 1000);
  const auto grants = leader.grants(ada);
  REQUIRE(grants.size() == 2);
  CHECK(grants[0].items == std::vector{Range{0, 8}});
  CHECK(leader.dispatcher.board().ledger.granted(ada).cpus == 4);
  leader.finish(ada, grants[0], 8ms);
  CHECK(leader.grants(ada).at(0).items == std::vector{Range{16, 32}});
  CHECK(leader.stage.take<msg::EndLease>()->lease == grants[0].lease);
}

TEST_CASE("a few items spread over the fleet, and leave their spare slots to the next job") {
  Leader leader({4, 4});
  leader.open(job, 4);
  CHECK(leader.grants(ada).size() == 2);
  CHECK(leader.grants(bob).size() == 2);
  leader.open(other, 100);
  CHECK(leader.grants(ada).at(0).slots == 2);
}

TEST_CASE("a cap counts grants over all members") {
  Leader leader({4, 4});
  leader.open(job, 1000, {.max_running = 5});
  CHECK(leader.grants(ada).at(0).slots == 4);
  CHECK(leader.grants(bob).at(0).slots == 1);
}

TEST_CASE("a higher priority recalls what has not started, and gets each slot as it comes free") {
  Leader leader({2});
  leader.open(job, 1000);
  const auto low = leader.grants(ada);
  leader.open(other, 1, {.priority = 1, .cpus = 2});
  const auto cuts = leader.stage.take_all<msg::Cut>();
  REQUIRE(cuts.size() == 2);
  CHECK(cuts[0]->count == UINT64_MAX);
  CHECK(cuts[0]->stop.empty());
  leader.say(ada,
             {.lease = low[1].lease, .job = job, .attempt = 1, .cut = 1, .given = low[1].items});
  msg::LeaseState last{
      .lease = low[0].lease, .job = job, .attempt = 1, .left = 1, .cut = 1, .given = {{2, 4}}};
  leader.say(ada, last);
  CHECK(leader.grants(ada).empty());
  last.left = 0;
  leader.say(ada, last);
  CHECK(leader.grants(ada).at(0).job == other);
}

TEST_CASE("a refused lease goes straight back, and its reason is kept") {
  Leader leader({1});
  leader.open(job, 1);
  const msg::Grant grant = leader.grants(ada).at(0);
  leader.say(ada, {.lease = grant.lease,
                   .job = job,
                   .attempt = 1,
                   .given = grant.items,
                   .refusal = msg::Refusal::missing,
                   .why = "no such folder"});
  CHECK(leader.grants(ada).empty());
  CHECK(leader.describe(job).waiting == "1 member: no such folder");
  leader.stage.pass(3s);
  CHECK(leader.grants(ada).at(0).items == grant.items);
}

void refuse(Leader& leader, MemberId member, msg::Refusal refusal) {
  for (const msg::Grant& grant : leader.grants(member)) {
    leader.say(member, {.lease = grant.lease,
                        .job = grant.job,
                        .attempt = 1,
                        .given = grant.items,
                        .refusal = refusal,
                        .why = "not here"});
  }
}

TEST_CASE(
    "a job that one member cannot load waits for another that ran it, until that is removed") {
  Leader leader({1, 1});
  leader.open(job, 1000);
  refuse(leader, ada, msg::Refusal::unusable);
  leader.fleet.members[1].record[0].mode = msg::Mode::cordoned;
  leader.show_fleet();
  for (const msg::Grant& grant : leader.grants(bob)) leader.finish(bob, grant, 1ms);
  leader.stage.pass(1s);
  CHECK(leader.stage.none<msg::Propose>());
  leader.fleet.members.pop_back();
  leader.show_fleet();
  leader.stage.pass(job_settings.tick);
  CHECK(decode<msg::EndJob>(leader.stage.take<msg::Propose>()->body)->reason == "not here");
}

TEST_CASE("a job whose path is missing empties no member until a check has found the path") {
  Leader leader({2});
  leader.open(job, 1, {.cpus = 2});
  refuse(leader, ada, msg::Refusal::missing);
  leader.open(other, 1000);
  leader.stage.pass(3s);
  CHECK(leader.stage.none<msg::Cut>());
  const auto check = leader.stage.take<msg::CheckJob>();
  leader.stage.give(msg::Done{}, check.to, check.tag);
  leader.stage.pass();
  CHECK(leader.stage.take_all<msg::Cut>().size() == 2);
}

TEST_CASE("a retried item waits for its cancelled self, though an earlier leader lent that") {
  msg::JobOpened old = Leader::job_of(other, 0);
  old.inherited = true;
  Leader leader({2}, {old});
  const msg::LeaseState stopping{
      .lease = LeaseId{5}, .job = job, .attempt = 1, .slots = 1, .left = 1, .running = {0}};
  msg::JobOpened retried = Leader::job_of(job, 1);
  retried.opening = 1;
  SUBCASE("retried before the roll call") {
    leader.stage.give(retried);
    leader.answer_roll(ada, {stopping});
  }
  SUBCASE("retried after it") {
    leader.answer_roll(ada, {stopping});
    leader.stage.give(retried);
  }
  for (int second = 0; second < 10; ++second) {
    leader.stage.pass(1s);
    leader.say(ada, stopping);
  }
  CHECK(leader.grants(ada).empty());
  leader.stage.pass(job_settings.loss_timeout + job_settings.tick);
  CHECK(leader.grants(ada).size() == 1);
}

TEST_CASE("a lost member's items go out again before fresh ones, once the loss is committed") {
  Leader leader({1, 1});
  leader.open(job, 1000);
  const auto adas = leader.grants(ada);
  const msg::Grant lost = leader.grants(bob).at(0);
  leader.start(bob, lost);
  leader.fleet.members[1].presence = msg::Presence::lost;
  leader.show_fleet();
  leader.stage.give(msg::Exited{
      .role = Role::lease, .key = raw(lost.lease), .failure = std::string{Lease::holder_lost}});
  const auto proposal = leader.stage.take<msg::Propose>();
  CHECK(decode<msg::ItemsLost>(proposal->body)->running == std::vector{only(2)});
  leader.stage.give(msg::Done{}, {}, proposal.tag);
  leader.finish(ada, adas[0], 1s);
  const msg::Grant again = leader.grants(ada).at(0);
  CHECK(again.items.front().first() == 2);
  CHECK(again.attempt == 1);
}

TEST_CASE("a member that lets a lease expire is held off the job") {
  Leader leader({1});
  leader.open(job, 1);
  const msg::Grant grant = leader.grants(ada).at(0);
  leader.stage.give(msg::Exited{
      .role = Role::lease, .key = raw(grant.lease), .failure = std::string{Lease::expired}});
  leader.stage.give(msg::Done{}, {}, raw(grant.lease));
  leader.stage.pass(29s);
  CHECK(leader.grants(ada).empty());
  leader.stage.pass(2s);
  CHECK(leader.grants(ada).size() == 1);
}

TEST_CASE("a new leader lends an older job only when all have reported, and a new job at once") {
  msg::JobOpened old = Leader::job_of(job, 100);
  old.inherited = true;
  Leader leader({1, 1}, {old});
  leader.answer_roll(ada);
  CHECK(leader.grants(ada).empty());
  leader.open(other, 1);
  leader.finish(ada, leader.grants(ada).at(0), 1ms);
  leader.answer_roll(
      bob,
      {{.lease = LeaseId{5}, .job = job, .attempt = 1, .slots = 1, .left = 9, .owed = {{0, 9}}}});
  CHECK(leader.grants(ada).at(0).items.front().first() == 9);
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("a new leader adopts a worker's lease only if the worker may have that user's work") {
  for (const std::string inviter : {"ann", "eve"}) {
    CAPTURE(inviter);
    msg::JobOpened old = Leader::job_of(job, 100, {.user = "ann"});
    old.inherited = true;
    Leader leader({1, 1}, {old});
    for (msg::MemberView& member : leader.fleet.members) member.record[0].host[0].as_root = true;
    leader.fleet.members[1].record[0].worker = true;
    leader.fleet.members[1].record[0].invited_by = inviter;
    leader.show_fleet();
    leader.answer_roll(ada);
    leader.answer_roll(
        bob,
        {{.lease = LeaseId{5}, .job = job, .attempt = 1, .slots = 1, .left = 9, .owed = {{0, 9}}}});
    const bool may = inviter == "ann";
    CHECK(leader.dispatcher.board().loans.contains(LeaseId{5}) == may);
    CHECK(leader.grants(ada).at(0).items.front().first() == (may ? 9 : 0));
    // The job goes on, so the holder keeps the results that it has yet to report.
    if (!may) CHECK_FALSE(leader.stage.take<msg::EndLease>()->job_over);
  }
}

TEST_CASE("a retried item does not start while its cancelled self is being stopped") {
  Leader leader({2});
  leader.open(job, 1);
  const msg::Grant grant = leader.grants(ada).at(0);
  leader.stage.give(msg::JobAdvanced{.job = job, .over = true});
  CHECK(leader.stage.take<msg::Cut>()->stop == grant.items);
  leader.open(job, 1);
  leader.stage.pass(1s);
  CHECK(leader.grants(ada).empty());
  leader.say(ada, {.lease = grant.lease, .job = job, .attempt = 1, .cut = 1, .given = grant.items});
  leader.stage.pass(1s);
  CHECK(leader.grants(ada).size() == 1);
}

TEST_CASE("a job is ended at its deadline") {
  Leader leader({1});
  leader.open(job, 1, {.deadline_ms = 1000});
  leader.stage.pass(900ms);
  CHECK(leader.stage.none<msg::Propose>());
  leader.stage.pass(200ms);
  CHECK(decode<msg::EndJob>(leader.stage.take<msg::Propose>()->body)->state ==
        msg::JobState::deadline);
}

}  // namespace mesh::test::dispatcher_test
