// A holder's side of preemption, of needs that change, and of pinned items.
#include <csignal>

#include "jobs/executor.hpp"
#include "support/stage.hpp"

namespace mesh::test::held_needs_test {

constexpr Term term{1};
constexpr Address dispatcher = remote(MemberId{2}, Role::dispatcher);

/// A member that offers eight CPUs, and has four: two in each NUMA node, with a GPU by the second.
struct NeedyHolder {
  NeedyHolder() {
    const msg::Host host{.cpus = 8,
                         .mem_bytes = 100,
                         .gpus = {{.mem_bytes = 1, .uuid = "GPU-0", .numa_node = 1}},
                         .layout = {{0, 0, 0}, {1, 1, 0}, {2, 2, 1}, {3, 3, 1}}};
    stage.give(msg::ExecutorStart{.session = 1, .self = {{.host = {host}}}});
    stage.give(msg::RollCall{.term = term, .roll = 1}, dispatcher);
  }

  /// As many items as slots.
  void grant(JobId job, msg::JobSpec spec, std::uint32_t slots, CardSet cards = 0) {
    spec.command = {"true"};
    lease = next(lease);
    stage.give(msg::Grant{.term = term,
                          .session = 1,
                          .lease = lease,
                          .job = job,
                          .items = {{raw(lease) * 10U, raw(lease) * 10U + slots}},
                          .attempt = 1,
                          .slots = slots,
                          .spec = encode(spec).copy(),
                          .revision = spec.revision,
                          .cards = cards},
               dispatcher);
  }

  std::vector<Sent<msg::WorkerAssign>> started() {
    for (const auto& start : stage.take_all<msg::WorkerStart>()) {
      stage.give(msg::WorkerReady{}, start.to);
    }
    return stage.take_all<msg::WorkerAssign>();
  }

  void finish(const Sent<msg::WorkerAssign>& batch) {
    const msg::Run run{.range = batch->range, .attempt = 1, .sparse = true};
    stage.give(msg::WorkerResults{.batch = batch->batch, .runs = {run}, .ended = true}, batch.to);
  }

  /// Of the newest lease.
  msg::LeaseState told() {
    stage.give(msg::RollCall{.term = term, .roll = 2}, dispatcher);
    return stage.take_all<msg::Holdings>().back()->leases.back();
  }

  const Resources& used() const { return executor.workshop().used; }

  Executor executor;
  Stage stage{executor, remote(MemberId{1}, Role::executor)};
  LeaseId lease = LeaseId::none;
};

TEST_CASE_FIXTURE(NeedyHolder, "a cut's signal and grace period reach the worker") {
  grant(JobId{1}, {}, 1);
  const auto batch = started().at(0);
  const msg::Cut cut{.term = term,
                     .lease = lease,
                     .serial = 1,
                     .stop = {batch->range},
                     .signal = SIGUSR2,
                     .grace_ms = 30};
  stage.give(cut, dispatcher);
  stage.give(msg::WorkerTrimmed{.batch = batch->batch}, batch.to);
  CHECK(stage.take<msg::WorkerAbort>().message ==
        msg::WorkerAbort{.batch = batch->batch, .signal = SIGUSR2, .grace_ms = 30});
}

TEST_CASE_FIXTURE(NeedyHolder, "the leader hears how long each item has run") {
  grant(JobId{1}, {}, 2);
  for (const auto& start : stage.take_all<msg::WorkerStart>()) {
    stage.give(msg::WorkerReady{}, start.to);
    stage.pass(3s);
  }
  CHECK(told().running_ms == std::vector<std::uint64_t>{6000, 3000});
}

TEST_CASE_FIXTURE(NeedyHolder, "new needs count once the items with the old ones have ended") {
  grant(JobId{1}, {.cpus = 4, .mem_bytes = 10}, 1);
  const auto old = started().at(0);
  grant(JobId{1}, {.cpus = 1, .mem_bytes = 20, .revision = 1}, 5);
  CHECK(started().empty());
  CHECK(told().refusal == msg::Refusal::none);
  CHECK(told().why == "waits for the items that started before the job was modified");
  CHECK(used() == Resources{4, 10});
  stage.pass(1s);
  finish(old);
  const auto fresh = started();
  CHECK(used() == Resources{5, 100});
  for (const auto& batch : fresh) finish(batch);
  CHECK(used() == Resources{});

  grant(JobId{1}, {.cpus = 8, .revision = 2}, 2);
  CHECK(told().refusal == msg::Refusal::no_room);
}

TEST_CASE_FIXTURE(NeedyHolder, "a change of priority holds up no item") {
  grant(JobId{1}, {}, 1);
  started();
  grant(JobId{1}, {.priority = 3, .revision = 1}, 2);
  CHECK(started().size() == 1);
}

TEST_CASE_FIXTURE(NeedyHolder, "pinned items share no CPU, and wait for those that others have") {
  grant(JobId{1}, {.cpus = 2, .gpu_millis = 1000, .pin_cores = true}, 1, card_at(0));
  const auto near_card = started().at(0);
  CHECK(near_card->cpus == CpuList{2, 3});
  grant(JobId{2}, {.cpus = 2, .pin_cores = true}, 2);
  const auto others = started();
  REQUIRE(others.size() == 1);
  CHECK(others[0]->cpus == CpuList{0, 1});
  CHECK(told().why == "has too few CPUs left to pin: 0 of 4");
  grant(JobId{3}, {}, 1);
  CHECK(started().at(0)->cpus.empty());

  stage.give(msg::Exited{.key = near_card.to.key});
  CHECK(executor.workshop().cores.unused() == 2);
  CHECK(started().at(0)->cpus == CpuList{2, 3});
}

TEST_CASE_FIXTURE(NeedyHolder, "a member that cannot pin as many says so") {
  grant(JobId{1}, {.cpus = 5, .pin_cores = true}, 1);
  CHECK(told().refusal == msg::Refusal::missing);
  CHECK(told().why == "can pin 4 of the 5 that --cores asks for");
}

}  // namespace mesh::test::held_needs_test
