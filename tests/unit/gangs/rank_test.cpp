// A rank's actor between its executor, its gang and its worker.
#include "gangs/rank.hpp"

#include "base/ranges.hpp"
#include "support/stage.hpp"

namespace mesh::rank_test {

using msg::RankPhase;

constexpr MemberId self{2};
constexpr LeaseId lease{77};
constexpr Address executor = remote(self, Role::executor);
constexpr Address worker = remote(self, Role::worker, raw(lease));
constexpr Address blobs = remote(self, Role::blobs);

/// Rank 1 of a command's two, which has said that it is ready.
struct Seated {
  Seated() {
    stage.give(msg::WorkerStart{.job = JobId{1},
                                .spec = encode(msg::JobSpec{.command = {"x"}, .ranks = 2}).copy(),
                                .leader = gang.member},
               executor);
    stage.give(msg::WorkerReady{}, worker);
    stage.give(msg::WorkerAssign{.batch = 9, .range = only(1)}, executor);
    REQUIRE(said().phase == RankPhase::ready);
  }

  void order() {
    ++orders.serial;
    stage.give(orders, gang);
  }

  msg::RankCheckin said() { return stage.take_all<msg::RankCheckin>().back().message; }

  Address gang = remote(MemberId{1}, Role::gang, 1);
  msg::GangOrders orders{.term = Term{1},
                         .launch = 1,
                         .running = true,
                         .attempt = 1,
                         .own = {{.lease = lease, .member = self, .incarnation = 5}},
                         .places = {{LeaseId{76}, self, 4}, {lease, self, 5}}};
  RankActor rank;
  test::Stage stage{rank, rank_at(self, lease)};
};

TEST_CASE_FIXTURE(Seated, "a rank starts at its orders, and keeps its seat after it has exited") {
  CHECK(stage.none<msg::RankBegin>());
  order();
  CHECK(stage.take<msg::RankBegin>()->local_rank == 1);
  CHECK(stage.take<msg::WorkerAssign>()->batch == 5);
  stage.give(msg::WorkerResults{.batch = 5, .runs = {{.values = {0}}}, .ended = true}, worker);
  CHECK(said().phase == RankPhase::exited);
  CHECK(stage.none<msg::WorkerResults>());
}

TEST_CASE_FIXTURE(Seated, "a new leader hears the rank's state, and the old one is ignored") {
  order();
  const msg::GangOrders old = orders;
  gang.member = MemberId{3};
  orders.term = Term{2};
  stage.outbox.clear();
  order();
  const auto checkin = stage.take<msg::RankCheckin>();
  CHECK(checkin.to == gang);
  CHECK(checkin->phase == RankPhase::running);

  orders = old;
  orders.running = false;
  order();
  CHECK(stage.none<msg::WorkerAbort>());
}

TEST_CASE_FIXTURE(Seated, "an evicted rank is warned, may checkpoint, and only then leaves") {
  order();
  stage.give(msg::WorkerAbort{.batch = 9, .signal = 10, .grace_ms = 60'000}, executor);
  CHECK(stage.take<msg::WorkerAbort>()->signal == 10);
  stage.give(msg::RankMark{.path = "spool/a"}, worker);
  const std::uint64_t tag = stage.take<msg::BlobAdopt>().tag;
  stage.give(msg::BlobHere{.hash = "h"}, blobs, tag);
  stage.give(msg::BlobSecured{.hash = "h", .holders = {self}}, blobs, tag);
  CHECK(said().checkpoints.at(0).name == "1");
  CHECK(stage.none<msg::RankMarked>());
  orders.own[0].marked = 1;
  orders.own[0].marks = {{.serial = 1, .hash = "h"}};
  order();
  CHECK(stage.take<msg::RankMarked>()->failure.empty());

  stage.give(msg::WorkerResults{.batch = 5, .ended = true}, worker);
  CHECK(said().phase == RankPhase::evicted);
  CHECK(stage.none<msg::WorkerResults>());
  SUBCASE("once the leader has heard") {
    orders.own[0].incarnation = 0;
    order();
  }
  SUBCASE("or after a wait") {
    stage.pass(4s);
  }
  CHECK(stage.take<msg::WorkerResults>()->batch == 9);
}

TEST_CASE_FIXTURE(Seated, "a seat that hears of a launch only after its end runs nothing") {
  orders.running = false;
  order();
  CHECK(said().phase == RankPhase::stopped);
  CHECK(stage.none<msg::RankBegin>());
}

TEST_CASE_FIXTURE(Seated, "a mark that is turned down for want of a second copy fails") {
  order();
  stage.give(msg::RankMark{.path = "spool/a"}, worker);
  const std::uint64_t tag = stage.take<msg::BlobAdopt>().tag;
  stage.give(msg::BlobHere{.hash = "new"}, blobs, tag);
  stage.give(msg::BlobSecured{.hash = "new", .holders = {self}}, blobs, tag);
  orders.own[0].marked = 1;
  orders.own[0].checkpoint = {{.serial = 1, .hash = "old"}};
  order();
  CHECK(stage.take<msg::RankMarked>()->failure.starts_with("no second member"));
}

TEST_CASE_FIXTURE(Seated, "only a checkpoint that no member has is given up") {
  orders.own[0].checkpoint = {{.hash = "h"}};
  order();
  const auto fail_for = [&](Duration time, const msg::Failure& failure) {
    for (const Instant end = stage.now() + time; stage.now() < end; stage.pass(1s)) {
      const auto fetch = stage.maybe<msg::BlobFetch>();
      if (fetch) stage.give(failure, blobs, fetch->tag);
    }
  };
  SUBCASE("it lapses after a wait for a holder") {
    const msg::Failure nowhere = failure("no reachable member has blob h");
    fail_for(4min, nowhere);
    CHECK(said().phase == RankPhase::running);
    fail_for(2min, nowhere);
    CHECK(said().phase == RankPhase::lapsed);
    CHECK(stage.none<msg::WorkerRefused>());
  }
  SUBCASE("a member with no room for it gives up the seat") {
    fail_for(6min, failure("there is no room"));
    const msg::RankCheckin last = said();
    CHECK(last.phase == RankPhase::crashed);
    CHECK(last.why.ends_with("there is no room"));
    CHECK(stage.take<msg::WorkerRefused>().to == executor);
    CHECK(stage.none<msg::WorkerRefused>());
    CHECK(stage.take<msg::WorkerRetire>().to.role == Role::worker);
  }
}

TEST_CASE_FIXTURE(Seated, "a worker's refusal during a life is told to the gang") {
  order();
  stage.give(msg::WorkerRefused{.refusal = msg::Refusal::no_room, .why = "disk full"}, worker);
  CHECK(said().why == "disk full");
  CHECK(stage.take<msg::WorkerRefused>().to == executor);
}

TEST_CASE("marks are numbered on from the restored one, and a name's repeats are told apart") {
  MarkNames names("41");
  CHECK(names.next({}).name == "42");
  CHECK(names.next({.name = "latest"}).repeat == 0);
  CHECK(names.next({.name = "latest"}).repeat == 1);
}

}  // namespace mesh::rank_test
