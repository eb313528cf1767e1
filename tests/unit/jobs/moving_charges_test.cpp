// A service that moves counts on both of its members, and once in the fleet.
#include "leader.hpp"

namespace mesh::test {
namespace {

TEST_CASE("jobs take nothing that a moving service still has on the member that it leaves") {
  Leader leader({2, 2});
  const msg::Policy policy{
      .limits = {{.name = "host", .each_host = true, .resource = "items", .most = 1000},
                 {.name = "fleet", .resource = "items", .most = 2000}}};
  leader.stage.give(msg::PolicyNews{.policy = {policy}});
  const msg::Reserve on_bob{.charges = {{.member = bob}}};
  leader.stage.give(msg::ChargeSources{.members = {ada}});
  leader.stage.give(on_bob, local(Role::scheduler));
  leader.open(JobId{1}, 1);
  CHECK(leader.grants(ada).empty());
  CHECK(leader.dispatcher.board().quotas.used({"fleet", "items"}) == 1000);

  leader.stage.give(msg::ChargeSources{});
  leader.stage.give(on_bob, local(Role::scheduler));
  leader.stage.pass();
  CHECK(leader.grants(ada).size() == 1);
}

}  // namespace
}  // namespace mesh::test
