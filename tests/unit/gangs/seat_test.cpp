// Where a rank finds its peers.
#include "gangs/seat.hpp"

#include "support/stage.hpp"

namespace mesh {
namespace {

TEST_CASE("a peer is known by its place and incarnation, and only within the rank's launch") {
  RankSeat seat{.orders = {.launch = 2,
                           .places = {{LeaseId{7}, MemberId{1}, 5}, {LeaseId{8}, MemberId{2}, 0}}},
                .launch = 2};
  const Address first = rank_at(MemberId{1}, LeaseId{7});
  CHECK(seat.is_from(first, 0, 5));
  CHECK_FALSE(seat.is_from(first, 0, 4));
  CHECK_FALSE(seat.is_from(first.on(MemberId{2}), 0, 5));
  CHECK_FALSE(seat.is_from(first, 9, 5));
  CHECK_FALSE(seat.peer(1));
  seat.orders.launch = 3;
  CHECK_FALSE(seat.is_from(first, 0, 5));
}

}  // namespace
}  // namespace mesh
