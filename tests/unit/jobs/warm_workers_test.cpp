// An open job between its items: what the leader lends it, and which workers its members keep.
#include "jobs/executor.hpp"
#include "jobs/open_settings.hpp"
#include "leader.hpp"
#include "schema/consensus.hpp"

namespace mesh::test {
namespace {

constexpr JobId fed_job{1};
constexpr JobId rival_job{2};
constexpr Address lender = remote(bob, Role::dispatcher);

/// A member of two CPUs.
struct WarmMember {
  WarmMember() {
    stage.give(msg::ExecutorStart{.session = 8, .self = {{.host = {{.cpus = 2}}}}});
    stage.give(msg::RollCall{.term = Leader::term, .roll = 1}, lender);
  }

  /// Grants the items with a slot each, and returns the batches once new workers are ready.
  std::vector<Sent<msg::WorkerAssign>> grant(JobId id, const Range& items, bool open = true) {
    lease = next(lease);
    stage.give(msg::Grant{.term = Leader::term,
                          .session = 8,
                          .lease = lease,
                          .job = id,
                          .items = {items},
                          .attempt = 1,
                          .slots = static_cast<std::uint32_t>(length(items)),
                          .spec = encode(msg::JobSpec{.command = {"true"}, .open = open}).copy()},
               lender);
    for (const auto& start : stage.take_all<msg::WorkerStart>()) {
      ++hired;
      stage.give(msg::WorkerReady{}, start.to);
    }
    return stage.take_all<msg::WorkerAssign>();
  }

  void finish(const Sent<msg::WorkerAssign>& batch) {
    const msg::Run run{.range = batch->range, .attempt = 1, .sparse = true};
    stage.give(msg::WorkerResults{.batch = batch->batch, .runs = {run}, .ended = true}, batch.to);
  }

  void run(JobId id, const Range& items, bool open = true) {
    for (const auto& batch : grant(id, items, open)) finish(batch);
    stage.give(msg::EndLease{.term = Leader::term, .lease = lease}, lender);
  }

  std::size_t retired() { return stage.take_all<msg::WorkerRetire>().size(); }

  Executor executor;
  Stage stage{executor, remote(ada, Role::executor)};
  LeaseId lease = LeaseId::none;
  std::size_t hired = 0;
};

TEST_CASE_FIXTURE(WarmMember, "an open job's workers outstay an ordinary one's, but not for ever") {
  run(rival_job, {0, 2}, false);
  stage.pass(2 * job_settings.worker_linger);
  CHECK(retired() == 2);

  run(fed_job, {0, 2});
  stage.pass(open_settings.warm_linger / 2);
  CHECK(executor.workshop().used == Resources{});
  run(fed_job, {2, 3});
  CHECK(hired == 4);
  CHECK(retired() == 0);

  stage.pass(open_settings.warm_linger * 3 / 4);
  CHECK(retired() == 1);
  stage.pass(open_settings.warm_linger / 2);
  CHECK(retired() == 1);
  CHECK(executor.workshop().owners.empty());
}

TEST_CASE_FIXTURE(WarmMember, "warm workers give up as much room as another job's items take") {
  run(fed_job, {0, 2});
  stage.pass(2 * job_settings.worker_linger);
  CHECK(grant(rival_job, {0, 1}, false).size() == 1);
  CHECK(retired() == 1);
}

TEST_CASE_FIXTURE(WarmMember, "a member keeps only the warm workers that the leader has room for") {
  run(fed_job, {0, 2});
  stage.pass(2 * job_settings.worker_linger);
  const auto asked = stage.take<msg::WarmLanes>();
  CHECK(asked.to == lender);
  CHECK(asked->lanes.at(0).job() == fed_job);
  for (const std::uint64_t room : {1U, 0U}) {
    stage.give(msg::WarmRoom{.lanes = {{fed_job, 0, 0, room}}}, lender);
    CHECK(retired() == 1);
  }
}

TEST_CASE("an open job's result leaves at once, beside an item that still runs") {
  for (const bool open : {false, true}) {
    WarmMember member;
    member.finish(member.grant(fed_job, {0, 2}, open).at(0));
    CHECK(member.stage.maybe<msg::Propose>().has_value() == open);
  }
}

/// A leader of one member with two CPUs, that knows an open job with no items.
struct FedLeader : Leader {
  FedLeader() : Leader({2}) {
    msg::JobOpened opened = job_of(fed_job, 0, {.open = true});
    opened.items.clear();
    stage.give(opened);
    stage.pass();
  }

  void add(const Range& items) {
    stage.give(msg::JobGrew{.job = fed_job, .items = items});
    stage.pass();
  }

  std::uint64_t warm_room() {
    stage.give(msg::WarmLanes{.lanes = {{fed_job, 0, 0, 0}}}, remote(ada, Role::executor));
    return stage.take<msg::WarmRoom>()->lanes.at(0).room();
  }
};

TEST_CASE_FIXTURE(FedLeader, "added items are lent at once, and an idle job keeps nothing") {
  CHECK(grants(ada).empty());
  add({0, 1});
  const msg::Grant grant = grants(ada).at(0);
  CHECK(grant.items == std::vector<Range>{{0, 1}});
  finish(ada, grant, 1ms);

  stage.give(msg::DescribeJobs{.jobs = {{.id = fed_job,
                                         .state = msg::JobState::pending,
                                         .items = 1,
                                         .done = 1,
                                         .waiting = "waits for items",
                                         .open = true}}});
  CHECK(stage.take<msg::JobViews>()->jobs.at(0).waiting == "waits for items");
  open(rival_job, 1, {.cpus = 2});
  CHECK(grants(ada).at(0).job == rival_job);
}

TEST_CASE_FIXTURE(FedLeader, "an add gives a member that has refused the job no earlier try") {
  add({0, 1});
  const msg::Grant grant = grants(ada).at(0);
  msg::LeaseState refused = state_of(grant);
  refused.left = 0;
  refused.given = grant.items;
  refused.refusal = msg::Refusal::unusable;
  say(ada, refused);
  add({1, 2});
  CHECK(grants(ada).empty());
}

TEST_CASE_FIXTURE(FedLeader, "warm workers have the room that services and other jobs leave") {
  CHECK(warm_room() == 2);
  stage.give(msg::Reserve{.members = {{ada, 1, 0}}}, local(Role::scheduler));
  CHECK(warm_room() == 1);

  SUBCASE("and none on a member that drains") {
    fleet.members.front().record.front().mode = msg::Mode::draining;
    show_fleet();
  }
  SUBCASE("and none once the job has ended") {
    stage.give(msg::JobAdvanced{.job = fed_job, .over = true});
  }
  CHECK(warm_room() == 0);
}

}  // namespace
}  // namespace mesh::test
