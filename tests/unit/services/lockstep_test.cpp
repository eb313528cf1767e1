// How the scheduler forms a lockstep group, re-forms it, and brings it back after a loss.
#include "lockstep.hpp"

namespace mesh::test::lockstep_test {

using doctest::Contains;

doctest::String refusal(const Payload& answer) {
  return answer.as<msg::Failure>().value_or(msg::Failure{}).message.c_str();
}

TEST_CASE_FIXTURE(Lockstep, "a lockstep group has one rank on each member that it lists") {
  msg::ServiceSpec spec = lockstep();
  spec.members = {"cat", "ann"};
  commit(msg::DeployServices{.services = {spec}});
  CHECK(placed() == Members{cat, ann});
  const msg::LockstepSeat seat = assignment(ann).instance.at(0).seat.at(0);
  CHECK(seat.epoch == 1);
  CHECK(seat.rank == 1);
  CHECK(seat.peers.at(0) == msg::Home{assignment(cat).instance.at(0).id, cat});
  obey(cat);
  CHECK(service("s").errand == msg::Errand::deploy);
  CHECK(view("s").state == msg::ServiceState::starting);
  obey(ann);
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(view("s").state == msg::ServiceState::running);
  CHECK(view("s").member == cat);
  checkins[cat].instances.at(0).awaited = 1;
  check_in(cat);
  CHECK(view("s").why == "rank 0: waits for rank 1, on ann");
}

TEST_CASE_FIXTURE(Lockstep, "a lockstep group that makes no sense is refused") {
  msg::ServiceSpec spec = lockstep();
  const char* expected = "";
  SUBCASE("too large") {
    spec = sized(17);
    expected = "the limit is 16";
  }
  SUBCASE("of two sizes") {
    spec.group_size = 3;
    expected = "give only one";
  }
  SUBCASE("with a member twice") {
    spec.members = {"ann", "ann"};
    expected = "twice";
  }
  SUBCASE("with an unknown member") {
    spec.members = {"ann", "dee"};
    expected = "no member 'dee'";
  }
  SUBCASE("of commands") {
    spec.work = command("s").work;
    expected = "needs a --program";
  }
  SUBCASE("with the name of a group of services") {
    msg::ServiceSpec other = program("other");
    other.group = "s";
    run_on(cat, other);
    expected = "rename one";
  }
  CHECK(refusal(commit(msg::DeployServices{.services = {spec}})) == Contains(expected));
  CHECK(table().find("s") == nullptr);
}

TEST_CASE_FIXTURE(Lockstep, "a group starts whole or not at all, and says what it lacks") {
  lose(cat);
  deploy(sized(3));
  CHECK(placed().empty());
  CHECK(view("s").why.c_str() == Contains("it needs 3 members, and 2 can take a rank; cat: "));
  fleet[cat].presence = msg::Presence::alive;
  show_fleet();
  CHECK(placed().size() == 3);
}

TEST_CASE_FIXTURE(Lockstep, "each rank's needs are reserved") {
  msg::ServiceSpec spec = lockstep();
  spec.work.front().cpus = 3;
  commit(msg::DeployServices{.services = {spec}});
  const std::vector<msg::Reservation> expected{{ann, 3, 0}, {bob, 3, 0}};
  CHECK(stage.take_all<msg::Reserve>().back()->members == expected);
  CHECK_FALSE(assignment(bob).granted);
}

TEST_CASE_FIXTURE(Lockstep, "a group starts on members that are close to each other") {
  set_round_trip(ann, bob, 20'000);
  deploy(sized(2));
  CHECK(placed() == Members{ann, cat});
}

TEST_CASE_FIXTURE(Lockstep, "a checkpoint counts once every rank has taken it at the same step") {
  deploy();
  store(ann, 5, false);
  store(bob, 9, false);
  CHECK(service("s").checkpoint.empty());
  store(ann, 9, false);
  CHECK(view("s").lockstep.at(0).checkpoint_steps == 9);
  CHECK(assignment(bob).checkpoint.at(0).hash == "2 at 9");
}

TEST_CASE_FIXTURE(Lockstep, "after a loss every rank returns to the last common checkpoint") {
  deploy();
  std::uint64_t steps = 0;
  const char* said = "ALL STATE LOST";
  SUBCASE("or to the beginning") {}
  SUBCASE("if there is one") {
    store(ann, steps = 9, false);
    store(bob, 9, false);
    said = "STATE LOST since step 9";
  }
  store(ann, 12, false);
  lose(bob);
  pass(9s);
  CHECK(assignment(ann).duty == msg::Duty::run);
  CHECK(view("s").lockstep.at(0).proposal == Members{ann, cat});
  pass(2s);
  CHECK(orders[cat].assignments.empty());
  give_up();
  CHECK(placed() == Members{ann, cat});
  for (const MemberId member : placed()) {
    const msg::Instance& instance = assignment(member).instance.at(0);
    CHECK(instance.seat.at(0).epoch == 2);
    CHECK(instance.seat.at(0).steps == steps);
    CHECK(instance.origin == (steps == 0 ? msg::Origin::fresh : msg::Origin::checkpoint));
    CHECK(instance.lineage == instance.id);
  }
  CHECK(view("s").lost_state.c_str() == Contains(said));
  CHECK(logged("proposed") == 1);
  CHECK(logged("lost") == 1);
}

TEST_CASE_FIXTURE(Lockstep, "without autoreform a group that has lost a member waits") {
  commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_off});
  deploy();
  lose(bob);
  pass(11s);
  give_up();
  pass(1min);
  CHECK(placed().empty());
  CHECK(view("s").why.c_str() == Contains("`mesh group s reform` starts it on ann, cat"));
  CHECK(logged("proposed") == 1);
  SUBCASE("until the proposal is accepted") {
    commit(msg::ReformGroup{.name = "s"});
    all_obey();
    CHECK(placed() == Members{ann, cat});
    CHECK(service("s").outcome_ticket == service("s").ticket);
    CHECK(service("s").outcome_failure.empty());
  }
  SUBCASE("or the member returns") {
    fleet[bob].presence = msg::Presence::alive;
    show_fleet();
    obey(bob);
    pass(1s);
    CHECK(placed() == Members{ann, bob});
  }
}

TEST_CASE_FIXTURE(Lockstep, "a member that is back within its permit costs the group nothing") {
  deploy();
  measure(ann, 10);
  measure(bob, 10);
  for (int time = 0; time < 2; ++time) {
    lose(bob);
    pass(3s);
    CHECK(group().proposal == Members{ann, cat});
    fleet[bob].presence = msg::Presence::alive;
    show_fleet();
    pass(3s);
    CHECK(group().proposal.empty());
  }
  CHECK(group().epoch == 1);
  CHECK(logged("proposed") == 1);
}

TEST_CASE_FIXTURE(Lockstep, "a pinned group waits for its members") {
  msg::ServiceSpec spec = lockstep();
  spec.pin = true;
  deploy(spec);
  CHECK(refusal(commit(msg::MoveService{.name = "s", .member = "cat"})) == Contains("together"));
  lose(bob);
  pass(11s);
  give_up();
  CHECK(view("s").why.c_str() == Contains("pinned"));
  commit(msg::UnpinService{.name = "s"});
  CHECK(placed() == Members{ann, cat});
}

TEST_CASE_FIXTURE(Lockstep, "a clearly better set is proposed once, and all views move together") {
  deploy();
  set_round_trip(ann, bob, 100);
  measure(ann, 10'000);
  measure(bob, 40'000);
  const InstanceId lineage = assignment(bob).instance.at(0).lineage;
  pass(8s);
  CHECK(group().proposal.empty());
  pass(4s);
  CHECK(group().proposal == Members{ann, cat});
  CHECK(assignment(ann).duty == msg::Duty::run);
  SUBCASE("when it is accepted") {
    commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_off});
    pass(2min);
    CHECK(assignment(ann).duty == msg::Duty::run);
    commit(msg::ReformGroup{.name = "s"});
  }
  SUBCASE("by autoreform") {
    pass(1min);
  }
  CHECK(view("s").state == msg::ServiceState::moving);
  stop_at(77);
  CHECK(placed() == Members{ann, cat});
  CHECK(assignment(cat).checkpoint.at(0).hash == "2 at 77");
  CHECK(assignment(cat).instance.at(0).seat.at(0).steps == 77);
  CHECK(assignment(cat).instance.at(0).lineage == lineage);
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(view("s").lost_state.empty());
  CHECK(view("s").moves == 1);
  CHECK(logged("proposed") == 1);
}

TEST_CASE_FIXTURE(Lockstep, "a set that is only a little better is not proposed") {
  deploy();
  set_round_trip(ann, bob, 100);
  measure(ann, 10'000);
  measure(bob, 12'000);
  pass(2min);
  commit(msg::ReformGroup{.name = "s"});
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(logged("proposed") + logged("re-forming") == 0);
  set_round_trip(ann, bob, 9000);
  pass(12s);
  CHECK(group().proposal == Members{ann, cat});
}

TEST_CASE_FIXTURE(Lockstep, "a drain re-forms a group without being accepted") {
  commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_off});
  deploy();
  fleet[bob].record.front().mode = msg::Mode::cordoned;
  fleet[ann].record.front().mode = msg::Mode::draining;
  show_fleet();
  SUBCASE("and the rank on a cordoned member stays") {
    stop_at(3);
    CHECK(placed() == Members{cat, bob});
    CHECK(view("s").lost_state.empty());
  }
  SUBCASE("and a rank that misses the barrier costs all their views") {
    store(ann, 3, true);
    pass(9s);
    CHECK(placed() == Members{ann, bob});
    pass(3s);
    give_up();
    CHECK(placed() == Members{cat, bob});
    CHECK(assignment(cat).checkpoint.empty());
    CHECK(view("s").lost_state.c_str() == Contains("did not reach"));
  }
}

TEST_CASE_FIXTURE(Lockstep, "a group keeps its views through an undeploy, unless it is purged") {
  deploy();
  commit(msg::UndeployService{.name = "s"});
  stop_at(3);
  CHECK(view("s").state == msg::ServiceState::stopped);
  CHECK(refusal(commit(msg::DeployServices{.services = {sized(3)}})) == Contains("--fresh"));
  deploy();
  CHECK(assignment(bob).checkpoint.at(0).hash == "2 at 3");
  commit(msg::UndeployService{.name = "s", .purge = true});
  give_up();
  CHECK(table().services.empty());
}

TEST_CASE_FIXTURE(Lockstep, "a service changes its number of ranks when it is deployed afresh") {
  run_on(ann, program("s"));
  for (const std::uint32_t size : {3U, 2U, 0U}) {
    commit(msg::DeployServices{.services = {sized(size)}, .fresh = true});
    give_up();
    all_obey();
    CHECK(placed().size() == std::max(size, 1U));
    CHECK(table().services.size() == placed().size());
    CHECK(service("s").errand == msg::Errand::none);
    CHECK(view("s").lost_state.empty());
  }
}

TEST_CASE_FIXTURE(Lockstep, "a redeploy takes effect at a barrier") {
  deploy();
  SUBCASE("with other members") {
    msg::ServiceSpec spec = lockstep();
    spec.members = {"bob", "cat"};
    deploy(spec);
    stop_at(3);
    CHECK(placed() == Members{bob, cat});
  }
  SUBCASE("with new content") {
    deploy(lockstep("two"));
    stop_at(3);
    CHECK(work_of(spec_of(assignment(bob).instance.at(0))).programs.at(0).hash == "two");
  }
  SUBCASE("and content that cannot start gives way to what ran before") {
    deploy(lockstep("two"));
    store(ann, 3, true);
    store(bob, 3, true);
    fail_to_start(bob);
    CHECK(service("s").outcome_failure.c_str() == Contains("what ran before"));
    CHECK(work_of(spec_of(assignment(bob).instance.at(0))).programs.at(0).hash == "one");
  }
  CHECK(assignment(bob).instance.at(0).seat.at(0).steps == 3);
  CHECK(service("s").errand == msg::Errand::none);
  CHECK(view("s").lost_state.empty());
}

TEST_CASE_FIXTURE(Lockstep, "a rank that keeps crashing on one member goes to another") {
  deploy();
  for (std::size_t crash = 0; crash < service_settings.crash_limit; ++crash) {
    CHECK(placed() == Members{ann, bob});
    checkins[bob].instances.at(0).phase = msg::Phase::ended;
    checkins[bob].instances.at(0).trouble = msg::Trouble::crashed;
    check_in(bob);
    give_up();
    pass(1s);
    all_obey();
  }
  CHECK(placed() == Members{ann, cat});
}

}  // namespace mesh::test::lockstep_test
