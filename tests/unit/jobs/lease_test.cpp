// A lease actor's conversation and its ends.
#include "jobs/lease.hpp"

#include "support/stage.hpp"

namespace mesh {
namespace {

struct Lent {
  Lent() {
    stage.give(msg::LeaseStart{.holder = MemberId{2},
                               .member_actor = 9,
                               .expected_ms = 1000,
                               .grant = {{.spec = {1}}},
                               .has_spec = true});
  }

  Lease lease;
  test::Stage stage{lease, remote(MemberId{1}, Role::lease, 5)};
};

TEST_CASE("a grant and a cut are repeated until the holder has answered them") {
  Lent lent;
  CHECK(lent.stage.take<msg::Grant>()->spec.empty());
  lent.stage.give(msg::Cut{.serial = 1});
  lent.stage.pass(500ms);
  CHECK(lent.stage.take<msg::Grant>()->spec == Bytes{1});
  lent.stage.give(msg::LeaseHeard{.cut = 0});
  lent.stage.pass(500ms);
  lent.stage.give(msg::LeaseHeard{.cut = 1});
  lent.stage.pass(1s);
  CHECK(lent.stage.none<msg::Grant>());
  CHECK(lent.stage.take_all<msg::Cut>().size() == 3);
}

TEST_CASE("a long item keeps its lease; silence for three lengths and the loss timeout does not") {
  Lent lent;
  for (int second = 0; second < 100; ++second) {
    lent.stage.pass(1s);
    lent.stage.give(msg::LeaseHeard{});
  }
  lent.stage.pass(6s);
  CHECK_FALSE(lent.stage.exit);
  lent.stage.pass(500ms);
  CHECK((lent.stage.exit == Lease::expired));
}

TEST_CASE("a lease ends with its holder's member actor") {
  Lent lent;
  CHECK(lent.stage.watched == std::vector{local(Role::member, 9)});
  lent.stage.give(msg::Exited{.role = Role::member, .key = 9});
  CHECK((lent.stage.exit == Lease::holder_lost));
}

}  // namespace
}  // namespace mesh
