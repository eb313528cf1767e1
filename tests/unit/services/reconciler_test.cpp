// How a member follows its orders, counts its permit, and stops.
#include "services/reconciler.hpp"

#include "leader.hpp"

namespace mesh::test::reconciler_test {

constexpr InstanceId instance{5};

struct Follower {
  explicit Follower(std::vector<msg::Row> notes = {}) {
    stage.give(msg::ReconcilerStart{.session = 7, .self = {{.host = {{.arch = "x"}}}}});
    stage.give(msg::FleetView{.term = Term{2}, .leader = ann});
    CHECK(stage.none<msg::Checkin>());
    stage.give(msg::Rows{.scans = {{.rows = std::move(notes)}}});
  }
  void order(Term term, std::uint64_t serial, bool holds) {
    msg::Orders orders{.term = term, .serial = serial, .session = 7};
    if (holds) orders.assignments = {{.instance = {{.id = instance, .spec = {program("s")}}}}};
    stage.give(orders, remote(ann, Role::scheduler));
  }

  Reconciler reconciler;
  Stage stage{reconciler, remote(bob, Role::reconciler)};
};

TEST_CASE("a permit counts from when it was asked for, and only under the orders that it names") {
  Follower member;
  member.order(Term{2}, 1, true);
  const Instant asked = member.stage.now();
  const std::uint64_t serial = member.stage.take_all<msg::Checkin>().back()->serial;
  member.stage.take<msg::RunnerPermit>();
  member.stage.pass(3s);
  member.stage.give(msg::Permit{.term = Term{2}, .session = 7, .serial = serial, .orders = 2});
  member.stage.give(msg::Permit{.term = Term{3}, .session = 7, .serial = serial, .orders = 1});
  member.stage.give(msg::Permit{.term = Term{2}, .session = 6, .serial = serial, .orders = 1});
  CHECK(member.stage.none<msg::RunnerPermit>());
  member.stage.give(msg::Permit{.term = Term{2}, .session = 7, .serial = serial, .orders = 1});
  CHECK(member.stage.take<msg::RunnerPermit>()->until_ns ==
        (asked + 8s).time_since_epoch().count());
}

TEST_CASE("a burst of permits wakes a copy once, and a later one renews it") {
  Follower member;
  member.order(Term{2}, 1, true);
  member.stage.take<msg::RunnerPermit>();
  const auto permit_after = [&](Duration time) {
    member.stage.pass(time);
    member.order(Term{2}, 1, true);
    const std::uint64_t serial = member.stage.take_all<msg::Checkin>().back()->serial;
    member.stage.give(msg::Permit{.term = Term{2}, .session = 7, .serial = serial, .orders = 1});
  };
  for (int count = 0; count < 10; ++count) permit_after(1ms);
  CHECK(member.stage.take_all<msg::RunnerPermit>().size() == 1);
  permit_after(service_settings.least_renewal);
  CHECK(member.stage.take<msg::RunnerPermit>()->until_ns ==
        (member.stage.now() + 8s).time_since_epoch().count());
}

TEST_CASE("orders that have been overtaken change nothing") {
  Follower member;
  member.order(Term{2}, 5, true);
  member.order(Term{2}, 4, false);
  member.order(Term{1}, 9, false);
  CHECK(member.stage.none<msg::ServiceDismissed>());
  member.order(Term{3}, 1, false);
  CHECK(member.stage.take<msg::ServiceDismissed>().to.key == raw(instance));
}

TEST_CASE("a member that holds nothing falls silent once the leader has heard of it") {
  Follower member;
  member.order(Term{2}, 1, false);
  const std::uint64_t serial = member.stage.take_all<msg::Checkin>().back()->serial;
  member.stage.give(msg::Permit{.term = Term{2}, .session = 7, .serial = serial, .orders = 1});
  member.stage.pass(1h);
  CHECK(member.stage.none<msg::Checkin>());
}

TEST_CASE("a stopping member that holds nothing stays while another stores its views") {
  Follower member;
  member.stage.give(
      msg::Orders{.term = Term{2}, .serial = 1, .session = 7, .fleet_has_services = true},
      remote(ann, Role::scheduler));
  member.stage.give(msg::StopMember{}, local(Role::node));
  member.stage.give(msg::Done{}, local(Role::store), member.stage.take<msg::WriteRows>().tag);
  const auto permit = [&](bool parking) {
    member.stage.pass(1s);
    member.stage.give(msg::Permit{.term = Term{2},
                                  .session = 7,
                                  .serial = member.stage.take_all<msg::Checkin>().back()->serial,
                                  .orders = 1,
                                  .parking = parking});
  };
  for (int second = 0; second < 20; ++second) permit(true);
  CHECK(member.stage.none<msg::Done>());
  permit(false);
  member.stage.take<msg::Done>();
}

TEST_CASE("a view stored at a stop that no leader heard of is reported after the next start") {
  Follower before;
  before.order(Term{2}, 1, true);
  before.stage.give(msg::StopMember{}, local(Role::node));
  before.stage.take<msg::ServicePark>();
  before.stage.give(msg::InstanceReport{.instance = instance,
                                        .phase = msg::Phase::ended,
                                        .stored = {{.hash = "hash", .final = true}}});
  before.stage.pass(10s);
  CHECK(before.stage.none<msg::Done>());
  const auto write = before.stage.take_all<msg::WriteRows>().back();
  before.stage.give(msg::Done{}, local(Role::store), write.tag);
  before.stage.pass(2s);
  CHECK(before.stage.take<msg::Done>().to.role == Role::node);

  Follower after({{.key = write->changes.back().key, .value = write->changes.back().value}});
  CHECK(after.stage.take<msg::Checkin>()->instances.at(0).stored.at(0).hash == "hash");
}

}  // namespace mesh::test::reconciler_test
