// A gang's actor between its dispatcher, its replica and its one rank.
#include "gangs/gang.hpp"

#include "gangs/seat.hpp"
#include "schema/consensus.hpp"
#include "schema/job_book.hpp"
#include "support/stage.hpp"

namespace mesh::gang_test {

constexpr LeaseId lease{77};
constexpr MemberId member{2};

/// An actor that starts so long after its term has, and whose record has a running rank.
struct Inheriting {
  explicit Inheriting(Duration later = {}) {
    stage.pass(later);
    stage.give(seats);
    stage.pass();
    const msg::GangRecord record{.job = JobId{1},
                                 .version = 1,
                                 .launch = 1,
                                 .running = true,
                                 .ranks = {{.lease = lease, .member = member, .incarnation = 1}}};
    stage.give(msg::GangState{.record = {record}}, local(Role::replica),
               stage.take<msg::Read>().tag);
    stage.pass();
  }

  void end_roll(std::vector<msg::GangSeat> found) {
    seats.seats = std::move(found);
    seats.complete = true;
    stage.give(seats);
    stage.pass();
  }

  msg::GangSeats seats{.term = Term{2},
                       .spec = encode(msg::JobSpec{.command = {"x"}, .ranks = 1}).copy()};
  Gang gang;
  test::Stage stage{gang, remote(MemberId{1}, Role::gang, 1)};
};

TEST_CASE("an actor that has started again in one term gives orders that its ranks take as later") {
  std::vector<msg::GangOrders> given;
  for (const Duration later : {0ms, 200ms}) {
    Inheriting one(later);
    one.end_roll({{lease, member, false}});
    const auto orders = one.stage.take<msg::GangOrders>();
    CHECK(orders.to == rank_at(member, lease));
    CHECK(orders->running);
    CHECK(one.stage.none<msg::Propose>());
    CHECK(one.stage.none<msg::ItemsLost>());
    given.push_back(orders.message);
  }
  CHECK(given[1].serial > given[0].serial);
}

TEST_CASE_FIXTURE(Inheriting, "a seat that went with the last leader counts against its member") {
  CHECK(stage.none<msg::ItemsLost>());
  end_roll({});
  const auto lost = stage.take<msg::ItemsLost>();
  CHECK(lost.to.role == Role::dispatcher);
  CHECK(lost->member == member);
}

}  // namespace mesh::gang_test
