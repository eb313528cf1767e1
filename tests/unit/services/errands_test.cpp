// Requests that cross each other or a fault, and what a service that waits says meanwhile.
#include "leader.hpp"
#include "schema/api.hpp"
#include "services/switchboard.hpp"

namespace mesh::test {
namespace {

TEST_CASE("two of a group that are sent to different members do not pull it to and fro") {
  Leader leader;
  for (const char* name : {"a", "b"}) {
    msg::ServiceSpec spec = program(name);
    spec.group = "pair";
    leader.run_on(ann, spec);
  }
  leader.commit(msg::MoveService{.name = "a", .member = "bob"});
  leader.commit(msg::MoveService{.name = "b", .member = "cat"});
  for (const MemberId target : {bob, cat}) {
    REQUIRE(leader.target_of("a") == target);
    leader.obey(target, msg::Phase::ready);
    leader.stage.give(msg::EndMove{.move = leader.service("a").move, .hand_over = true});
    leader.pass(1s);
  }
  leader.obey(cat);
  for (const char* name : {"a", "b"}) {
    CHECK(leader.service(name).move == MoveId::none);
    CHECK(leader.service(name).errand == msg::Errand::none);
    CHECK(leader.service(name).outcome_failure.empty());
  }
}

TEST_CASE("a service whose placement is not yet committed says why it is pending") {
  Leader leader;
  leader.commits = false;
  leader.commit(msg::DeployServices{.services = {program("s")}});
  CHECK(leader.view("s").state == msg::ServiceState::pending);
  CHECK(leader.view("s").why == "it is about to be placed");
}

TEST_CASE("a refusal from before a call does not end that call") {
  Switchboard switchboard;
  Stage stage(switchboard, remote(bob, Role::switchboard));
  stage.give(msg::SwitchboardStart{.session = 1});
  stage.give(msg::FleetView{.leader = ann});
  const Payload call = msg::CallService{.name = "s"};
  const msg::Ask ask{.kind = call.kind(), .body = call.copy()};
  stage.give(ask, local(Role::gateway), 1);
  const std::uint64_t question = stage.take<msg::Read>().tag;
  stage.give(ask, local(Role::gateway), 2);
  stage.give(failure("s is undeployed"), remote(ann, Role::replica), question);
  const auto answers = stage.take_all<msg::Answer>();
  REQUIRE(answers.size() == 1);
  CHECK(answers.front().tag == 1);
}

TEST_CASE("a member that is lost for a moment keeps its service, though its permit has run out") {
  Leader leader;
  leader.run_on(bob, program("s"));
  leader.confirms = false;
  leader.pass(12s);
  leader.fleet[bob].presence = msg::Presence::lost;
  leader.show_fleet();
  CHECK(member_of(leader.service("s")) == bob);
  leader.pass(2s);
  CHECK(member_of(leader.service("s")) != bob);
}

TEST_CASE("a checkpoint whose holders have all been removed is given up, and that is said") {
  Leader leader;
  leader.run_on(cat, program("s"));
  msg::InstanceReport& last = leader.checkins[cat].instances.at(0);
  last.stored = {{.instance = last.instance, .serial = 1, .hash = "view", .holders = {cat}}};
  leader.check_in(cat);
  leader.fleet.erase(cat);
  leader.show_fleet();
  leader.pass(12s);
  const MemberId next = member_of(leader.service("s"));
  REQUIRE(leader.orders[next].assignments.at(0).checkpoint.at(0).holders.empty());
  leader.checkins[next].instances = {{.service = leader.service("s").id,
                                      .instance = leader.service("s").instance.at(0).id,
                                      .phase = msg::Phase::ended,
                                      .trouble = msg::Trouble::no_view}};
  leader.check_in(next);
  leader.pass(1s);
  CHECK(leader.service("s").instance.at(0).origin == msg::Origin::fresh);
  CHECK(leader.service("s").lost_state.starts_with("ALL STATE LOST"));
  CHECK(leader.service("s").bans.empty());
}

}  // namespace
}  // namespace mesh::test
