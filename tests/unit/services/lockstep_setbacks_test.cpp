// Re-forms and deploys of a lockstep group that meet a new leader, or a member that cannot take it.
#include "lockstep.hpp"

namespace mesh::test {
namespace {

using doctest::Contains;

/// It runs on ann and bob, without autoreform, and ann and cat are proposed.
struct Proposed : Lockstep {
  Proposed() {
    commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_off});
    deploy();
    set_round_trip(ann, bob, 100);
    measure(ann, 10'000);
    measure(bob, 40'000);
    pass(12s);
    REQUIRE(group().proposal == Members{ann, cat});
  }
};

const std::string& content_on(Lockstep& leader, MemberId member) {
  return work_of(spec_of(leader.assignment(member).instance.at(0))).programs.at(0).hash;
}

TEST_CASE_FIXTURE(Proposed, "a new leader lets a proposal stand, and does not log it again") {
  change_leader();
  pass(30s);
  CHECK(group().proposal == Members{ann, cat});
  CHECK(logged("proposed") == 1);
  CHECK(group().epoch == 1);
}

TEST_CASE_FIXTURE(Proposed, "a new leader carries a re-form on, whoever checks in first") {
  commit(msg::ReformGroup{.name = "s"});
  store(ann, 7, true);
  change_leader();
  check_in(ann);
  store(bob, 7, true);
  CHECK(placed().empty());
  check_in(cat);
  CHECK(placed() == Members{ann, cat});
  change_leader();
  all_obey();
  CHECK(group().epoch == 2);
  CHECK(assignment(cat).checkpoint.at(0).hash == "2 at 7");
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(service("s").outcome_failure.empty());
}

TEST_CASE_FIXTURE(Proposed, "an accepted re-form that does not come off fails, and loses nothing") {
  commit(msg::ReformGroup{.name = "s"});
  const char* said = "";
  SUBCASE("since a member is lost before the barrier") {
    lose(cat);
    stop_at(7);
    said = "the proposed members cannot take it: cat";
  }
  SUBCASE("since a member cannot load the program") {
    store(ann, 7, true);
    store(bob, 7, true);
    fail_to_start(cat);
    all_obey();
    said = "it cannot start on those members";
  }
  CHECK(service("s").outcome_ticket == service("s").ticket);
  CHECK(service("s").outcome_failure.c_str() == Contains(said));
  REQUIRE(placed() == Members{ann, bob});
  CHECK(assignment(bob).instance.at(0).seat.at(0).steps == 7);
  CHECK(view("s").lost_state.empty());
}

TEST_CASE_FIXTURE(Lockstep, "a new leader keeps the proposal for a loss until it has heard all") {
  deploy();
  lose(bob);
  pass(2s);
  change_leader();
  mute = {cat};
  pass(3s);
  CHECK(group().proposal == Members{ann, cat});
}

TEST_CASE_FIXTURE(Lockstep, "a group that takes no steps drops its proposal when all are back") {
  deploy();
  lose(bob);
  pass(3s);
  CHECK(group().proposal == Members{ann, cat});
  fleet[bob].presence = msg::Presence::alive;
  show_fleet();
  pass(10s);
  CHECK(group().proposal.empty());
}

TEST_CASE_FIXTURE(Lockstep, "members that a deploy could not have are taken when it is repeated") {
  deploy();
  msg::ServiceSpec spec = lockstep();
  spec.members = {"bob", "cat"};
  set_mode(cat, msg::Mode::cordoned);
  deploy(spec);
  CHECK(service("s").outcome_failure.c_str() == Contains("the members that it lists cannot"));
  CHECK(assignment(ann).duty == msg::Duty::run);
  set_mode(cat, msg::Mode::open);
  deploy(spec);
  stop_at(3);
  CHECK(placed() == Members{bob, cat});
  CHECK(service("s").outcome_failure.empty());
}

TEST_CASE_FIXTURE(Lockstep, "a deploy waits for its members, whatever has failed on another") {
  commit(msg::DeployServices{.services = {lockstep()}});
  fail_to_start(bob, msg::Trouble::unsupported);
  all_obey();
  commit(msg::UndeployService{.name = "s"});
  stop_at(3);
  set_mode(cat, msg::Mode::cordoned);
  msg::ServiceSpec spec = lockstep();
  spec.members = {"cat", "ann"};
  deploy(spec);
  CHECK(service("s").errand == msg::Errand::deploy);
  set_mode(cat, msg::Mode::open);
  CHECK(placed() == Members{cat, ann});
}

TEST_CASE_FIXTURE(Lockstep, "a pin holds a group to where it has run, and not to where it tried") {
  msg::ServiceSpec spec = sized(2);
  spec.pin = true;
  commit(msg::DeployServices{.services = {spec}});
  REQUIRE(placed() == Members{ann, bob});
  SUBCASE("when a member cannot load the program") {
    fail_to_start(bob);
    all_obey();
  }
  SUBCASE("when it has been undeployed") {
    all_obey();
    commit(msg::UndeployService{.name = "s"});
    stop_at(3);
    lose(bob);
    deploy(spec);
  }
  CHECK(placed() == Members{ann, cat});
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(service("s").outcome_failure.empty());
  CHECK(view("s").lockstep.at(0).pinned);
}

TEST_CASE_FIXTURE(Lockstep, "a group keeps no pin of the single service that it was to become") {
  msg::ServiceSpec spec = lockstep();
  spec.pin = true;
  deploy(spec);
  msg::ServiceSpec single = program("s");
  single.pin = true;
  commit(msg::DeployServices{.services = {single}, .fresh = true});
  commit(msg::DeployServices{.services = {spec}});
  give_up();
  CHECK(placed() == Members{ann, bob});
}

TEST_CASE_FIXTURE(Lockstep, "content that fits nowhere gives way to ranks that are starting") {
  commit(msg::DeployServices{.services = {lockstep()}});
  msg::ServiceSpec spec = lockstep("two");
  spec.work.front().cpus = 5;
  deploy(spec);
  CHECK(service("s").outcome_failure.c_str() == Contains("what ran before goes on"));
  set_mode(bob, msg::Mode::draining);
  stop_at(3);
  REQUIRE(placed() == Members{ann, cat});
  CHECK(content_on(*this, cat) == "one");
}

TEST_CASE_FIXTURE(Lockstep, "content that cannot start gives way on the members that it had") {
  deploy();
  SUBCASE("also on one that is cordoned") {
    set_mode(bob, msg::Mode::cordoned);
  }
  SUBCASE("and not to content that never ran") {
    commit(msg::DeployServices{.services = {lockstep("never")}});
    commit(msg::UndeployService{.name = "s"});
  }
  deploy(lockstep("two"));
  store(ann, 3, true);
  store(bob, 3, true);
  fail_to_start(ann);
  REQUIRE(placed() == Members{ann, bob});
  CHECK(content_on(*this, bob) == "one");
}

TEST_CASE_FIXTURE(Lockstep, "a group does not go back to content of another size") {
  deploy();
  lose(bob);
  lose(cat);
  deploy(lockstep("two"));
  pass(11s);
  give_up();
  REQUIRE(placed().empty());
  REQUIRE_FALSE(service("s").previous.empty());
  deploy(sized(3));
  CHECK(group().ranks.size() == 3);
  CHECK(service("s").previous.empty());
}

TEST_CASE_FIXTURE(Lockstep, "a drain sees the only copy of any rank's view") {
  deploy();
  commit(msg::UndeployService{.name = "s"});
  for (const MemberId member : {ann, bob}) {
    checkins[member].instances.at(0).phase = msg::Phase::ended;
    checkins[member].instances.at(0).stored = {{.instance = assignment(member).instance.at(0).id,
                                                .serial = 1,
                                                .hash = fmt::format("{}", raw(member)),
                                                .holders = {member},
                                                .final = true}};
    check_in(member);
  }
  set_mode(bob, msg::Mode::draining);
  CHECK(view("s").checkpoint_holders == Members{bob});
}

}  // namespace
}  // namespace mesh::test
