// A holder's side of leases: workers, cuts, refusals and reports.
#include "jobs/executor.hpp"

#include <deque>

#include "schema/consensus.hpp"
#include "support/stage.hpp"

namespace mesh::executor_test {

constexpr JobId job{1};
constexpr LeaseId lease{1};
constexpr Term term{3};
constexpr Address leader = remote(MemberId{2}, Role::dispatcher);

/// A member of one CPU that has been granted items 0 to 99, and whose worker is starting.
struct Holding {
  Holding() {
    stage.give(msg::ExecutorStart{.session = 8, .self = {{.host = {{.cpus = 1}}}}});
    stage.give(msg::RollCall{.term = term, .roll = 1}, leader);
    stage.give(grant, leader);
    worker = stage.take<msg::WorkerStart>().to;
  }

  /// Runs the first item quickly, after which the worker has two batches of four.
  void warm_up() {
    stage.give(msg::WorkerReady{}, worker);
    finish(stage.take<msg::WorkerAssign>().message);
  }

  void finish(const msg::WorkerAssign& batch) {
    const msg::Run run{.range = batch.range, .attempt = 1, .sparse = true};
    stage.give(msg::WorkerResults{.batch = batch.batch, .runs = {run}, .ended = true}, worker);
  }

  /// For the first item. Returns the tag under which the output is to be adopted.
  std::uint64_t finish_with_large_output() {
    stage.give(msg::WorkerReady{}, worker);
    const msg::Run run{
        .range = only(0), .values = {0}, .notes = {{.outputs = {{.path = "spool/1"}}}}};
    stage.give(msg::WorkerResults{.batch = 1, .runs = {run}, .ended = true}, worker);
    return stage.take<msg::BlobAdopt>().tag;
  }

  msg::LeaseState told() { return stage.take_all<msg::Holdings>().back()->leases.at(0); }

  msg::Grant grant{.term = term,
                   .session = 8,
                   .lease = lease,
                   .job = job,
                   .items = {{0, 100}},
                   .attempt = 1,
                   .slots = 1,
                   .spec = encode(msg::JobSpec{.command = {"true"}}).copy()};
  Executor executor;
  test::Stage stage{executor, remote(MemberId{1}, Role::executor)};
  Address worker;
};

TEST_CASE("a lane whose first items all fail starts no more until the leader has heard of them") {
  Holding member;
  member.stage.give(msg::WorkerReady{}, member.worker);
  const auto fail_all_assigned = [&] {
    std::uint64_t failed = 0;
    for (auto batches = member.stage.take_all<msg::WorkerAssign>(); !batches.empty();
         batches = member.stage.take_all<msg::WorkerAssign>()) {
      for (const auto& batch : batches) {
        msg::Run run{.range = batch->range, .attempt = 1, .sparse = true};
        for (std::uint64_t at = run.range.first(); at < run.range.end(); ++at, ++failed) {
          run.notes.push_back({.position = at, .failed = true, .wall_us = 100});
        }
        member.stage.give(msg::WorkerResults{.batch = batch->batch, .runs = {run}, .ended = true},
                          member.worker);
      }
    }
    return failed;
  };
  CHECK(fail_all_assigned() == 7);
  CHECK(member.stage.take_all<msg::Propose>().size() == 1);

  member.stage.give(msg::Reporter{.member = MemberId{1}, .session = 8, .serial = 1}, leader);
  const std::uint64_t more = fail_all_assigned();
  CHECK(more > 0);
  CHECK(more < 16);
}

TEST_CASE("a cut is confirmed only after the worker has said what has not started") {
  Holding member;
  member.warm_up();
  const auto batches = member.stage.take_all<msg::WorkerAssign>();
  REQUIRE(batches.size() == 2);
  const msg::Cut cut{.term = term, .lease = lease, .serial = 1, .count = 99};
  member.stage.give(cut, leader);
  CHECK(member.stage.take_all<msg::WorkerTrim>().size() == 2);
  member.stage.give(msg::WorkerTrimmed{.batch = batches[1]->batch, .range = {5, 9}}, member.worker);
  CHECK(member.told().cut == 0);
  member.stage.give(msg::WorkerTrimmed{.batch = batches[0]->batch, .range = {3, 5}}, member.worker);
  const msg::LeaseState state = member.told();
  CHECK(state.cut == 1);
  CHECK(state.given == std::vector{Range{3, 100}});
  CHECK(state.left == 2);
  member.stage.give(cut, leader);
  CHECK(member.stage.none<msg::WorkerTrim>());
}

TEST_CASE("a stopped item keeps its slot until its processes have gone") {
  Holding member;
  member.stage.give(msg::WorkerReady{}, member.worker);
  const auto batch = member.stage.take<msg::WorkerAssign>()->batch;
  member.stage.give(
      msg::Cut{.term = term, .lease = lease, .serial = 1, .count = UINT64_MAX, .stop = {{0, 100}}});
  member.stage.give(msg::WorkerTrimmed{.batch = batch}, member.worker);
  CHECK(member.stage.take<msg::WorkerAbort>()->batch == batch);
  CHECK(member.told().left == 1);
  CHECK(member.executor.workshop().used.cpus == 1);
  member.stage.give(msg::WorkerResults{.batch = batch, .ended = true}, member.worker);
  CHECK(member.told().given == std::vector{Range{0, 100}});
  CHECK(member.executor.workshop().used.cpus == 0);
}

TEST_CASE("a lease that has been ended is told of until its processes have gone") {
  Holding member;
  member.stage.give(msg::WorkerReady{}, member.worker);
  const auto batch = member.stage.take<msg::WorkerAssign>()->batch;
  member.stage.give(msg::EndLease{.term = term, .lease = lease}, leader);
  member.stage.give(msg::WorkerTrimmed{.batch = batch}, member.worker);
  member.stage.take_all<msg::Holdings>();
  member.stage.give(msg::RollCall{.term = next(term), .roll = 1}, leader);
  const msg::LeaseState state = member.told();
  CHECK(state.running == std::vector<std::uint64_t>{0});
  CHECK(state.owed.empty());
  member.stage.give(msg::WorkerResults{.batch = batch, .ended = true}, member.worker);
  member.stage.pass(1s);
  CHECK(member.stage.none<msg::Holdings>());
}

TEST_CASE("a batch whose results swell is cut short") {
  Holding member;
  member.warm_up();
  const auto batch = member.stage.take_all<msg::WorkerAssign>().at(0);
  const std::uint64_t first = batch->range.first();
  const msg::Note note{.position = first, .why = std::string(job_settings.max_batch_bytes, 'x')};
  const msg::Run run{.range = only(first), .attempt = 1, .sparse = true, .notes = {note}};
  member.stage.give(msg::WorkerResults{.batch = batch->batch, .runs = {run}}, member.worker);
  CHECK(member.stage.take<msg::WorkerTrim>()->batch == batch->batch);
}

TEST_CASE("a worker's refusal gives the lease back with its reason") {
  Holding member;
  member.stage.give(msg::WorkerRefused{.refusal = msg::Refusal::missing, .why = "no folder"},
                    member.worker);
  const msg::LeaseState state = member.told();
  CHECK(state.given == member.grant.items);
  CHECK(state.why == "no folder");
  member.stage.give(member.grant, leader);
  CHECK(member.stage.none<msg::WorkerStart>());
}

TEST_CASE("an executor that has started again says so until the leader calls its roll") {
  Executor executor;
  test::Stage stage(executor, remote(MemberId{1}, Role::executor));
  stage.give(msg::ExecutorStart{.session = 9, .self = {{}}});
  stage.give(msg::FleetView{.term = term, .leader = leader.member});
  stage.pass(400ms);
  CHECK(stage.take_all<msg::Holdings>().size() == 2);
  stage.give(msg::RollCall{.term = term, .roll = 1}, leader);
  stage.pass(1s);
  CHECK(stage.take<msg::Holdings>()->roll == 1);
  CHECK(stage.none<msg::Holdings>());
}

TEST_CASE("a long run of items gathers for longer, until something of note joins it") {
  Holding member;
  member.grant.lease = next(lease);
  member.grant.items = {{100, 1'000'000}};
  member.stage.give(member.grant, leader);
  member.stage.give(msg::WorkerReady{}, member.worker);
  std::deque<msg::WorkerAssign> batches;
  const auto next_batch = [&] {
    for (const auto& sent : member.stage.take_all<msg::WorkerAssign>()) {
      batches.push_back(sent.message);
    }
    REQUIRE(!batches.empty());
    const msg::WorkerAssign batch = batches.front();
    batches.pop_front();
    return batch;
  };
  msg::WorkerAssign batch = next_batch();
  for (; length(batch.range) < job_settings.tally_items; batch = next_batch()) member.finish(batch);
  member.stage.pass(job_settings.report_delay);
  CHECK(member.stage.take_all<msg::Propose>().size() == 1);
  member.stage.give(msg::Reporter{.session = 8, .serial = 1}, leader);

  member.finish(batch);
  member.stage.pass(job_settings.report_delay);
  CHECK(member.stage.none<msg::Propose>());
  SUBCASE("alone") {
    member.stage.pass(job_settings.tally_delay - job_settings.report_delay);
  }
  SUBCASE("with a few plain values") {
    batch = next_batch();
    const msg::Run run{.range = only(batch.range.first()), .values = {7}};
    member.stage.give(msg::WorkerResults{.batch = batch.batch, .runs = {run}}, member.worker);
    member.stage.pass(job_settings.report_delay);
    CHECK(member.stage.none<msg::Propose>());
    member.stage.pass(job_settings.tally_delay - 2 * job_settings.report_delay);
  }
  SUBCASE("with a find") {
    batch = next_batch();
    const msg::Run run{
        .range = batch.range, .sparse = true, .positions = {batch.range.first()}, .values = {7}};
    member.stage.give(msg::WorkerResults{.batch = batch.batch, .runs = {run}}, member.worker);
    member.stage.pass(job_settings.report_delay);
  }
  CHECK(member.stage.take_all<msg::Propose>().size() == 1);
}

TEST_CASE("a grant beyond the member's capacity is refused") {
  Holding member;
  member.grant.lease = next(lease);
  member.grant.job = next(job);
  member.grant.slots = 2;
  member.stage.give(member.grant, leader);
  CHECK(member.stage.take_all<msg::Holdings>().back()->leases.back().refusal ==
        msg::Refusal::no_room);
}

TEST_CASE(
    "a new leader is told what is owed and sent what is unconfirmed; the old one is ignored") {
  Holding member;
  member.warm_up();
  member.stage.pass(job_settings.report_delay);
  const auto first = member.stage.take<msg::Propose>();
  member.stage.give(msg::RollCall{.term = next(term), .roll = 1}, leader.on(MemberId{3}));
  CHECK(member.told().owed == std::vector{Range{0, 100}});
  const auto again = member.stage.take<msg::Propose>();
  CHECK(again.to.member == MemberId{3});
  CHECK(again.message == first.message);

  member.stage.give(msg::EndLease{.term = term, .lease = lease}, leader);
  CHECK(member.stage.none<msg::WorkerTrim>());
  member.stage.give(msg::Reporter{.session = 8, .serial = 1});
  member.stage.pass(10s);
  // Only the use of the item that still runs follows.
  for (const auto& sent : member.stage.take_all<msg::Propose>()) {
    const msg::Report report = decode<msg::Report>(sent->body).value();
    CHECK((report.serial > 1 && report.leases.empty()));
  }
}

TEST_CASE("a result with a large output is reported only when its blob is on a second member") {
  Holding member;
  const std::uint64_t tag = member.finish_with_large_output();
  member.stage.give(msg::BlobHere{.hash = "ab"}, local(Role::blobs), tag);
  CHECK(member.stage.take<msg::BlobSecure>()->hash == "ab");
  member.stage.pass(1s);
  CHECK(member.stage.none<msg::Propose>());
  member.stage.give(msg::BlobSecured{.hash = "ab"}, local(Role::blobs), tag);
  member.stage.pass(job_settings.report_delay);
  const auto report = decode<msg::Report>(member.stage.take<msg::Propose>()->body);
  CHECK(report->leases.at(0).runs.at(0).run.at(0).notes.at(0).outputs.at(0) ==
        msg::Output{.hash = "ab"});
}

TEST_CASE("a result that waits for room outlasts its lease, but not its job") {
  for (const bool job_over : {false, true}) {
    CAPTURE(job_over);
    Holding member;
    const std::uint64_t tag = member.finish_with_large_output();
    member.stage.give(msg::EndLease{.term = term, .lease = lease, .job_over = job_over}, leader);
    member.stage.give(msg::Failure{.fault = msg::Fault::unavailable, .message = "the quota"},
                      local(Role::blobs), tag);
    member.stage.pass(2s);
    CHECK(member.stage.none<msg::BlobDiscard>() == !job_over);
    CHECK(member.stage.none<msg::BlobAdopt>() == job_over);
  }
}

}  // namespace mesh::executor_test
