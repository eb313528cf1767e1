// Where a program's plan puts its ranks' logs, and when it relies on them.
#include "gangs/checkpoint_scheduler.hpp"
#include "gangs/replay_settings.hpp"
#include "planning.hpp"

namespace mesh {
namespace {

struct Logged : test::Planning {
  Logged() : Planning({.programs = {{.name = "farm.so"}}, .ranks = 2}) {
    sight.members.erase(sight.members.upper_bound(MemberId{3}), sight.members.end());
    plan();
    say(0, msg::RankPhase::running).wants_log = true;
  }

  const msg::RankRecord& first() const { return record.ranks[0]; }
  MemberSight& member(std::uint64_t id) { return sight.members.at(MemberId{id}); }
};

TEST_CASE_FIXTURE(Logged, "a log goes to a worker only if that runs the gang") {
  member(2).worker = member(3).worker = true;
  plan();
  CHECK(first().log.member() == MemberId{2});
  CHECK(record.ranks[1].log.id() == 0);
}

TEST_CASE_FIXTURE(Logged, "a log is on its rank's member only while there is no other") {
  member(2).alive = member(3).alive = false;
  plan();
  CHECK(first().log.member() == MemberId{1});
  member(3).alive = true;
  plan();
  CHECK(first().log.member() == MemberId{3});
}

TEST_CASE_FIXTURE(Logged, "a log leaves a draining member, and counts until the next is filled") {
  plan();
  const msg::LogPlace old = first().log;
  CHECK(first().filled_log.id() == 0);
  sight.ranks[0].checkin.filled_log = old.id();
  member(raw(old.member())).open = false;
  plan();
  plan();
  CHECK(first().log.member() != old.member());
  CHECK(first().filled_log == old);
  sight.ranks[0].checkin.filled_log = first().log.id();
  plan();
  CHECK(first().filled_log == first().log);
}

TEST_CASE_FIXTURE(Logged, "a log stays on a member of which a new leader has yet to hear") {
  plan();
  const msg::LogPlace old = first().log;
  member(raw(old.member())).alive = false;
  plan();
  CHECK(first().log == old);
  member(raw(old.member())).lost = true;
  plan();
  CHECK(first().log.member() != old.member());
}

TEST_CASE_FIXTURE(Logged, "a checkpoint with one copy counts only if there can be no second") {
  std::vector<msg::RankCheckpoint>& stored = sight.ranks[0].checkin.checkpoints;
  stored = {{.serial = 1, .hash = "a", .holders = {MemberId{1}}}};
  plan();
  CHECK(first().marked == 1);
  CHECK(first().checkpoint.empty());
  member(2).worker = true;
  member(3).alive = false;
  stored.front().serial = 2;
  plan();
  CHECK(first().checkpoint == stored);
}

TEST_CASE_FIXTURE(Logged, "a checkpoint that would bloat the record is not taken") {
  msg::RankCheckpoint stored{.serial = 1, .hash = "a", .holders = {MemberId{1}, MemberId{2}}};
  SUBCASE("by its hash") {
    stored.hash = std::string(65, 'a');
  }
  SUBCASE("by its name") {
    stored.name = "a program's has none";
  }
  SUBCASE("by its holders") {
    stored.holders.resize(1000);
  }
  sight.ranks[0].checkin.checkpoints = {stored};
  plan();
  CHECK(first().marked == 1);
  CHECK(first().checkpoint.empty());
}

TEST_CASE_FIXTURE(Logged, "a scheduler that replaces another in one term repeats no call") {
  Instant now{1h};
  const auto first_call = [&] {
    CheckpointScheduler scheduler;
    for (int round = 0; round < 2; ++round, now += replay_settings.default_period) {
      Context context{local(Role::gang), now, 0};
      scheduler.advance(record, sight, context);
    }
    msg::GangOrders orders;
    scheduler.add_to(orders, sight, 0);
    return orders.checkpoint_call;
  };
  const std::uint64_t earlier = first_call();
  CHECK(earlier != 0);
  CHECK(first_call() > earlier);
}

}  // namespace
}  // namespace mesh
