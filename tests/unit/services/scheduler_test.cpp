// Where the scheduler puts services, when it moves them, and what it waits for.
#include "leader.hpp"
#include "schema/blobs.hpp"

namespace mesh::test::scheduler_test {

void lose(Leader& leader, MemberId member) {
  leader.fleet[member].presence = msg::Presence::lost;
  leader.show_fleet();
}

void fail_on(Leader& leader, MemberId member, msg::Trouble trouble) {
  const msg::Assignment& assignment = leader.orders[member].assignments.at(0);
  leader.checkins[member].instances = {{.service = assignment.service,
                                        .instance = assignment.instance.front().id,
                                        .phase = msg::Phase::ended,
                                        .trouble = trouble,
                                        .why = "it broke"}};
  leader.check_in(member);
  leader.pass(1s);
}

TEST_CASE("a service goes to the member with the most headroom, and unknown is not idle") {
  Leader leader;
  leader.set_load(ann, 0.9);
  leader.set_load(cat, 0.1);
  leader.commit(msg::DeployServices{.services = {program("s")}});
  CHECK(member_of(leader.service("s")) == cat);
  const auto verdicts = leader.view("s").verdicts;
  REQUIRE(verdicts.size() == 3);
  CHECK(verdicts[1].member == bob);
  CHECK(verdicts[1].terms.at(0).name == "headroom");
}

TEST_CASE("services that come together are placed at once, each beside those before it") {
  Leader leader;
  msg::DeployServices deploy;
  for (const std::string name : {"a", "b", "c", "d"}) {
    deploy.services.push_back(program(name));
    deploy.services.back().work.front().cpus = 3;
  }
  leader.commits = false;
  leader.commit(deploy);
  const auto proposals = leader.stage.take_all<msg::Propose>();
  REQUIRE(proposals.size() == 3);
  for (const auto& one : proposals) {
    leader.stage.give(leader.commit({one->kind, one->body}), {}, one.tag);
  }
  leader.commits = true;
  leader.pass(1s);
  for (const MemberId member : {ann, bob, cat}) {
    CHECK(leader.orders[member].assignments.size() == 1);
  }
  CHECK(leader.view("d").why.find("other services reserve 3 of its 4 CPUs") != std::string::npos);
}

TEST_CASE("a service that no member can take says why for each") {
  Leader leader;
  msg::ServiceSpec spec = program("s");
  spec.work.front().cpus = 5;
  leader.commit(msg::DeployServices{.services = {spec}});
  CHECK(leader.view("s").state == msg::ServiceState::pending);
  CHECK(leader.view("s").why.find("bob: the service needs 5 CPUs") != std::string::npos);
}

TEST_CASE("a service with needs is not loaded until jobs have left the room") {
  Leader leader;
  msg::ServiceSpec spec = program("s");
  spec.work.front().cpus = 3;
  leader.commit(msg::DeployServices{.services = {spec}});
  const auto reserve = leader.stage.take_all<msg::Reserve>().back();
  REQUIRE(reserve->members.size() == 1);
  const MemberId member = reserve->members.front().member();
  leader.stage.give(msg::JobGrants{.members = {{member, 2, 0}}}, {}, reserve.tag);
  leader.pass(1s);
  CHECK_FALSE(leader.orders[member].assignments.at(0).granted);
  leader.stage.give(msg::JobGrants{.members = {{member, 1, 0}}}, {}, reserve.tag);
  leader.pass(1s);
  CHECK(leader.orders[member].assignments.at(0).granted);
}

TEST_CASE("a leader that cannot show that it leads gives no permit") {
  Leader leader;
  leader.run_on(bob, program("s"));
  const std::size_t before = leader.permits[bob];
  leader.confirms = false;
  leader.pass(3s);
  CHECK(leader.permits[bob] == before);
  leader.confirms = true;
  leader.pass(1s);
  CHECK(leader.permits[bob] > before);
}

TEST_CASE("a lost member's service starts elsewhere only when its permit has run out") {
  Leader leader;
  leader.run_on(bob, program("s"));
  leader.pass(20s);
  lose(leader, bob);
  leader.pass(10s);
  CHECK(member_of(leader.service("s")) == bob);

  SUBCASE("and the loss of state is said") {
    leader.pass(1s);
    CHECK(member_of(leader.service("s")) == ann);
    CHECK(leader.service("s").lost_state.starts_with("ALL STATE LOST"));
  }
  SUBCASE("and it gets no new permit while that is being committed") {
    leader.commits = false;
    leader.pass(1s);
    const std::size_t before = leader.permits[bob];
    leader.fleet[bob].presence = msg::Presence::alive;
    leader.show_fleet();
    leader.pass(2s);
    CHECK(leader.permits[bob] == before);
  }
}

TEST_CASE("a command waits for its member, and finds its folder there") {
  Leader leader;
  leader.run_on(bob, command("s"));
  const InstanceId folder = leader.service("s").instance.at(0).folder;
  lose(leader, bob);
  leader.pass(5min);
  CHECK(leader.view("s").why.find("waits for that to return") != std::string::npos);
  leader.fleet[bob].presence = msg::Presence::alive;
  leader.checkins[bob] = {.session = leader.checkins[bob].session + 1};
  leader.show_fleet();
  leader.check_in(bob);
  const msg::Instance& instance = leader.orders[bob].assignments.at(0).instance.front();
  CHECK(instance.origin == msg::Origin::folder);
  CHECK(instance.folder == folder);
  CHECK(leader.service("s").lost_state.empty());
}

TEST_CASE("a failure keeps a program off a member for five minutes, and a misfit for good") {
  Leader leader;
  leader.commit(msg::DeployServices{.services = {program("s")}});
  fail_on(leader, ann, msg::Trouble::unsupported);
  fail_on(leader, bob, msg::Trouble::failed);
  fail_on(leader, cat, msg::Trouble::unsupported);
  CHECK(leader.view("s").state == msg::ServiceState::failed);
  CHECK(leader.service("s").outcome_failure.find("it broke") != std::string::npos);
  CHECK(leader.service("s").lost_state.empty());
  leader.pass(295s);
  CHECK(leader.service("s").instance.empty());
  leader.pass(5s);
  CHECK(member_of(leader.service("s")) == bob);
  CHECK(leader.service("s").bans.size() == 2);
  leader.commit(msg::DeployServices{.services = {program("s", "two")}});
  CHECK(leader.service("s").bans.empty());
}

TEST_CASE("a checkpoint that has been replaced is dropped by its holders") {
  Leader leader;
  leader.run_on(bob, program("s"));
  msg::InstanceReport& report = leader.checkins[bob].instances.at(0);
  for (const std::uint64_t serial : {1, 2}) {
    report.stored = {{.instance = report.instance,
                      .serial = serial,
                      .hash = std::to_string(serial),
                      .holders = {bob, cat}}};
    leader.check_in(bob);
  }
  const auto drops = leader.stage.take_all<msg::BlobDrop>();
  REQUIRE(drops.size() == 2);
  CHECK(drops.back()->hash == "1");
  CHECK(leader.service("s").checkpoint.at(0).hash == "2");
}

TEST_CASE("a stored view is copied off a member that is draining") {
  Leader leader;
  leader.run_on(bob, program("s"));
  msg::InstanceReport& report = leader.checkins[bob].instances.at(0);
  report.stored = {{.instance = report.instance, .serial = 1, .hash = "h", .holders = {bob, cat}}};
  leader.check_in(bob);
  CHECK(leader.stage.none<msg::BlobFetch>());
  leader.fleet[cat].record.front().mode = msg::Mode::draining;
  leader.show_fleet();
  CHECK(leader.stage.take<msg::BlobFetch>().to.member == ann);
  leader.stage.give(msg::BlobHere{.hash = "h"}, remote(ann, Role::blobs));
  leader.pass(10s);
  CHECK(leader.view("s").checkpoint_copies == 3);
  CHECK(leader.stage.none<msg::BlobFetch>());
}

TEST_CASE("a command that cannot start after its hand-over is taken back") {
  Leader leader;
  leader.run_on(cat, command("s"));
  const auto hand_over_and_fail = [&] {
    const MemberId target = leader.target_of("s");
    leader.stage.give(msg::EndMove{.move = leader.service("s").move, .hand_over = true});
    leader.pass(1s);
    leader.obey(target, msg::Phase::failing);
  };
  SUBCASE("to its member") {
    leader.commit(msg::MoveService{.name = "s", .member = "bob"});
    hand_over_and_fail();
    CHECK(leader.service("s").outcome_failure.ends_with("it moves away again"));
  }
  SUBCASE("to its content") {
    msg::ServiceSpec broken = command("s");
    broken.work.front().command = {"serve", "--bogus"};
    leader.commit(msg::DeployServices{.services = {broken}});
    hand_over_and_fail();
    CHECK(leader.service("s").outcome_failure.ends_with("what ran before is started again"));
  }
  CHECK(leader.target_of("s") == cat);
  CHECK(work_of(spec_of(leader.service("s"))).command.size() == 1);
}

TEST_CASE("a command whose port never opens can still be drained") {
  Leader leader;
  leader.commit(msg::DeployServices{.services = {command("s")}});
  leader.obey(ann, msg::Phase::ready);
  leader.fleet[ann].record.front().mode = msg::Mode::draining;
  leader.show_fleet();
  CHECK(leader.target_of("s") == bob);
}

TEST_CASE("an instance that a cleanly stopped member never loaded has lost nothing") {
  Leader leader;
  leader.commit(msg::DeployServices{.services = {program("s")}});
  const std::uint64_t session = leader.checkins[ann].session;
  leader.checkins[ann] = {.session = session + 1, .clean = {session}};
  leader.check_in(ann);
  CHECK(leader.service("s").instance.at(0).session == session + 1);
  CHECK(leader.service("s").lost_state.empty());
}

TEST_CASE("a service moves for a gain that lasts, and then rests") {
  Leader leader;
  leader.run_on(ann, program("s"));
  leader.set_load(bob, 0.1);
  leader.set_load(ann, 0.1);
  leader.pass(2min);
  for (int blip = 0; blip < 5; ++blip) {
    leader.set_load(ann, 1);
    leader.pass(8s);
    leader.set_load(ann, 0.1);
    leader.pass(2s);
  }
  CHECK(leader.target_of("s") == MemberId::none);
  leader.set_load(ann, 1);
  leader.pass(12s);
  REQUIRE(leader.target_of("s") == bob);
  leader.end_move("s", true);

  leader.set_load(ann, 0);
  leader.set_load(bob, 1);
  leader.pass(59s);
  CHECK(leader.target_of("s") == MemberId::none);
  leader.pass(3s);
  CHECK(leader.target_of("s") == ann);
}

TEST_CASE("an owner who wants the host gets it, unless the service may not be moved") {
  Leader leader;
  MemberId expected = MemberId::none;
  msg::ServiceSpec spec = command("s");
  SUBCASE("a command") {}
  SUBCASE("a command that may be") {
    spec.rebalance = true;
    expected = bob;
  }
  SUBCASE("a program") {
    spec = program("s");
    expected = bob;
  }
  SUBCASE("a pinned program") {
    spec = program("s");
    spec.pin = true;
  }
  SUBCASE("a paused scheduler") {
    spec = program("s");
    leader.commit(msg::SteerScheduler{.steering = msg::Steering::pause});
  }
  leader.run_on(ann, spec);
  leader.set_load(bob, 0.5);
  leader.set_load(ann, 0.5, true);
  leader.pass(12s);
  CHECK(leader.target_of("s") == expected);
}

TEST_CASE("a group leaves a draining member in one move, producers first") {
  Leader leader;
  msg::DeployServices deploy{.services = {program("sink"), program("source")},
                             .channels = {{.name = "c", .from = "source", .to = "sink"}}};
  for (auto& spec : deploy.services) spec.group = "g";
  leader.commit(deploy);
  leader.obey(ann);
  REQUIRE(leader.orders[ann].assignments.size() == 2);
  leader.fleet[ann].record.front().mode = msg::Mode::draining;
  leader.show_fleet();
  REQUIRE(leader.table().moves.size() == 1);
  const auto& parts = leader.table().moves.begin()->second.parts;
  REQUIRE(parts.size() == 2);
  CHECK(parts.front().service == leader.service("source").id);
}

TEST_CASE("a consumer is told where its producer is, and so can take a worker member's messages") {
  Leader leader;
  leader.run_on(bob, program("source"));
  leader.run_on(cat, program("sink"));
  leader.commit(msg::DeployServices{.services = {program("sink"), program("source")},
                                    .channels = {{.name = "c", .from = "source", .to = "sink"}},
                                    .whole = true});
  leader.obey(cat);
  CHECK(leader.orders[cat].assignments.at(0).channels.at(0).peer_member == bob);
  leader.commit(msg::MoveService{.name = "source", .member = "ann"});
  leader.end_move("source", true);
  CHECK(leader.orders[cat].assignments.at(0).channels.at(0).peer_member == ann);
}

TEST_CASE("a group that is split comes together, by itself or when asked") {
  Leader leader;
  leader.commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_off});
  for (const auto& [name, member] : {std::pair{"a", bob}, {"b", cat}, {"c", cat}}) {
    msg::ServiceSpec spec = program(name);
    spec.group = "g";
    leader.run_on(member, spec);
  }
  leader.pass(30s);
  CHECK(leader.table().moves.empty());
  SUBCASE("by itself") {
    leader.commit(msg::SteerScheduler{.steering = msg::Steering::autoreform_on});
  }
  SUBCASE("when asked") {
    leader.commit(msg::ReformGroup{.name = "g"});
  }
  leader.pass(2s);
  REQUIRE(leader.target_of("a") == cat);
  leader.end_move("a", true);
  leader.pass(1s);
  for (const auto& [id, service] : leader.table().services) {
    CHECK(service.errand == msg::Errand::none);
    CHECK(service.outcome_failure.empty());
  }
}

TEST_CASE("a move to where the service cannot run is refused with the reason") {
  Leader leader;
  msg::ServiceSpec one = command("one");
  msg::ServiceSpec two = command("two");
  one.port = two.port = 6379;
  leader.run_on(ann, one);
  leader.run_on(bob, two);
  leader.commit(msg::MoveService{.name = "one", .member = "bob"});
  CHECK(leader.service("one").outcome_failure ==
        "it cannot move to bob: two has port 6379 on that host");
}

}  // namespace mesh::test::scheduler_test
