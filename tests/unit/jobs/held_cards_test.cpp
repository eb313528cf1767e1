// A holder's side of cards and of revised specs, and a card that is kept fed.
#include "carded.hpp"
#include "jobs/executor.hpp"
#include "schema/consensus.hpp"

namespace mesh::test::held_cards_test {

constexpr Address dispatcher = remote(ada, Role::dispatcher);

struct Holding {
  explicit Holding(const msg::Host& host = host_with(2, 2)) {
    stage.give(msg::ExecutorStart{.session = 1, .self = {{.id = ada, .host = {host}}}});
    stage.give(msg::RollCall{.term = Leader::term, .roll = 1}, dispatcher);
  }

  void grant(JobId job, const msg::JobSpec& spec, CardSet cards, Range items = {0, 1}) {
    stage.give(msg::Grant{.term = Leader::term,
                          .session = 1,
                          .lease = LeaseId{++last_lease},
                          .job = job,
                          .items = {items},
                          .attempt = 1,
                          .slots = 1,
                          .spec = encode(spec).copy(),
                          .revision = spec.revision,
                          .cards = cards},
               dispatcher);
    bring_blobs();
  }

  void bring_blobs() {
    for (const auto& fetch : stage.take_all<msg::BlobFetch>()) {
      stage.give(msg::BlobHere{.hash = fetch->hash, .path = fetch->hash}, fetch.to, fetch.tag);
    }
  }

  void finish(const Sent<msg::WorkerAssign>& batch) {
    const msg::Run run{.range = batch->range, .attempt = 1, .sparse = true};
    stage.give(msg::WorkerResults{.batch = batch->batch, .runs = {run}, .ended = true}, batch.to);
  }

  Executor executor;
  Stage stage{executor, remote(ada, Role::executor)};
  std::uint64_t last_lease = 0;
};

TEST_CASE("a worker is shown its own cards, and none on a member that manages GPUs") {
  Holding member;
  member.grant(JobId{1}, {.command = {"true"}, .gpu_millis = 1000}, 0b10);
  CHECK(member.stage.take<msg::WorkerStart>()->gpus == std::vector<std::string>{"GPU-1"});
  member.grant(JobId{2}, {.command = {"true"}}, 0);
  const auto plain = member.stage.take<msg::WorkerStart>();
  CHECK(plain->gpus.empty());
  CHECK(plain->hide_other_gpus);

  Holding without(host_with(2, 0));
  without.grant(JobId{1}, {.command = {"true"}}, 0);
  CHECK(!without.stage.take<msg::WorkerStart>()->hide_other_gpus);
}

TEST_CASE("a card goes to other work only when the worker with a context on it has exited") {
  Holding member;
  member.grant(JobId{1}, {.programs = {fatbin}}, 0b1);
  const Address worker = member.stage.take<msg::WorkerStart>().to;
  CHECK(worker.role == Role::gpu_worker);
  member.stage.give(msg::WorkerReady{}, worker);
  member.finish(member.stage.take<msg::WorkerAssign>());
  CHECK(member.stage.none<msg::WorkerRetire>());

  member.grant(JobId{2}, {.command = {"true"}, .gpu_millis = 250}, 0b1);
  CHECK(member.stage.take<msg::WorkerRetire>().to.key == worker.key);
  member.stage.pass(2s);
  CHECK(member.stage.none<msg::WorkerStart>());
  CHECK(member.stage.take_all<msg::Holdings>().back()->cards.at(0).millis() == 1000);
  member.stage.give(msg::Exited{.role = worker.role, .key = worker.key});
  CHECK(member.stage.take<msg::WorkerStart>()->job == JobId{2});
  CHECK(member.stage.take<msg::Holdings>()->cards.empty());
}

TEST_CASE("a card that keeps failing is reported to the monitor, and its lease is given back") {
  Holding member;
  member.grant(JobId{1}, {.programs = {fatbin}}, 0b10);
  member.stage.give(msg::WorkerRefused{.refusal = msg::Refusal::bad_device, .why = "ECC"},
                    member.stage.take<msg::WorkerStart>().to);
  CHECK(member.stage.take<msg::CardFailed>().message == msg::CardFailed{.device = 1, .why = "ECC"});
  CHECK(member.stage.take_all<msg::Holdings>().back()->leases.at(0).left == 0);
}

TEST_CASE("a lease of a revised spec runs only in a worker that was started with it") {
  Holding member;
  member.grant(JobId{1}, {.command = {"true"}}, 0);
  const Address old = member.stage.take<msg::WorkerStart>().to;
  member.stage.give(msg::WorkerReady{}, old);
  const auto running = member.stage.take<msg::WorkerAssign>();
  member.grant(JobId{1}, {.command = {"true"}, .revision = 1}, 0, {1, 2});
  CHECK(member.stage.none<msg::WorkerRetire>());
  member.finish(running);
  CHECK(member.stage.none<msg::WorkerAssign>());
  CHECK(member.stage.take<msg::WorkerRetire>().to.key == old.key);
  const auto fresh = member.stage.take<msg::WorkerStart>();
  CHECK(decode<msg::JobSpec>(fresh->spec)->revision == 1);
  member.stage.give(msg::WorkerReady{}, fresh.to);
  CHECK(member.stage.take<msg::WorkerAssign>()->range == Range{1, 2});
}

/// A leader and a holder whose mail takes a millisecond, and a card that runs `width` items at
/// once.
struct Feeding {
  Feeding(std::uint64_t card_width, Duration wave_time) : width(card_width), wave(wave_time) {
    leader.open(JobId{1}, std::uint64_t{1} << 50U, {.programs = {fatbin}});
  }

  /// How many items the card finishes in this time.
  double run(Duration time) {
    done = 0;
    for (Duration passed{}; passed < time; passed += 1ms) {
      carry_mail();
      work();
      leader.stage.pass(1ms);
      member.stage.pass(1ms);
    }
    return static_cast<double>(done);
  }

  void carry_mail() {
    const auto holdings = member.stage.take_all<msg::Holdings>();
    for (const msg::Grant& grant : leader.grants(ada)) member.stage.give(grant, dispatcher);
    for (const auto& end : leader.stage.take_all<msg::EndLease>()) member.stage.give(end.message);
    for (const auto& one : holdings) leader.stage.give(one.message, remote(ada, Role::executor));
    for (const auto& proposal : member.stage.take_all<msg::Propose>()) {
      const msg::Report report = decode<msg::Report>(proposal->body).value();
      for (const msg::LeaseResults& results : report.leases) {
        msg::JobAdvanced advanced{.job = results.job, .lease = results.lease, .member = ada};
        for (const auto& packed : results.runs) advanced.settled.push_back(packed.run.at(0).range);
        leader.stage.give(advanced);
      }
      const msg::Reporter committed{.member = ada, .session = 1, .serial = report.serial};
      leader.stage.give(committed);
      member.stage.give(committed);
    }
    leader.stage.outbox.clear();
    member.bring_blobs();
  }

  void work() {
    if (const auto start = member.stage.maybe<msg::WorkerStart>()) {
      member.stage.give(msg::WorkerWidth{.items = width}, start->to);
      member.stage.give(msg::WorkerReady{}, start->to);
    }
    for (auto& batch : member.stage.take_all<msg::WorkerAssign>()) batches.push_back(batch);
    spent = batches.empty() ? Duration{} : spent + 1ms;
    while (!batches.empty()) {
      const std::uint64_t count = length(batches.front()->range);
      const Duration needed = wave * static_cast<std::int64_t>((count + width - 1) / width);
      if (spent < needed) break;
      spent -= needed;
      done += count;
      member.finish(batches.front());
      batches.pop_front();
    }
  }

  Carded leader{std::vector{host_with(0, 1)}};
  Holding member{host_with(0, 1)};
  std::uint64_t width;
  Duration wave;
  std::deque<Sent<msg::WorkerAssign>> batches;
  Duration spent{};
  std::uint64_t done = 0;
};

TEST_CASE("a card that does ten billion items a second is soon never short of them") {
  Feeding fleet(100'000, 10us);
  CHECK(fleet.run(1s) > 0.85 * 1e10);
  CHECK(fleet.run(10s) > 0.99 * 1e11);
}

TEST_CASE("a card whose items are slow is given enough of them to fill it") {
  Feeding fleet(100'000, 400ms);
  fleet.run(1s);
  CHECK(fleet.run(8s) == 20 * 100'000);
}

}  // namespace mesh::test::held_cards_test
