// How calls find their service, and what a caller is told when they do not.
#include "services/switchboard.hpp"

#include "leader.hpp"
#include "schema/api.hpp"

namespace mesh::test {
namespace {

struct Caller {
  Caller() {
    stage.give(msg::SwitchboardStart{.session = 3});
    stage.give(msg::FleetView{.leader = ann});
  }
  void call(const Payload& call = msg::CallService{.name = "s", .patience_ms = 5000},
            const std::string& user = {}) {
    stage.give(msg::Ask{.kind = call.kind(), .body = call.copy(), .user = user},
               local(Role::gateway), 1);
  }
  void locate_at(MemberId member) {
    stage.give(msg::ServiceRoute{.member = member, .instance = InstanceId{5}}, {},
               stage.take<msg::Read>().tag);
  }
  msg::Failure refusal() {
    const auto answer = stage.take<msg::Answer>();
    return Payload{answer->kind, answer->body}.as<msg::Failure>().value_or(msg::Failure{});
  }

  Switchboard switchboard;
  Stage stage{switchboard, remote(cat, Role::switchboard)};
};

TEST_CASE("one user's calls leave room for another's, and each carries its user") {
  Caller caller;
  const auto call_as = [&](const std::string& user) {
    caller.call(msg::CallService{.name = user, .bytes = Bytes(64U << 10U)}, user);
  };
  for (int call = 0; call < 256; ++call) call_as("eve");
  CHECK(caller.stage.none<msg::Answer>());
  call_as("eve");
  CHECK(caller.refusal().message.starts_with("one user may have"));
  call_as("dee");
  CHECK(caller.stage.none<msg::Answer>());
  caller.locate_at(ann);
  CHECK(caller.stage.take<msg::RoutedCall>()->user == "eve");
}

TEST_CASE("a call follows its service under the same serial, and is answered once") {
  Caller caller;
  caller.call();
  caller.locate_at(ann);
  const auto first = caller.stage.take<msg::RoutedCall>();
  caller.stage.give(msg::ServiceGone{.instance = InstanceId{5},
                                     .where = {{.member = bob, .instance = InstanceId{8}}}},
                    first.to);
  const auto second = caller.stage.take<msg::RoutedCall>();
  CHECK((second.to == remote(bob, Role::service, 8)));
  CHECK(second->serial == first->serial);
  caller.stage.give(msg::RoutedAnswer{.session = 2, .serial = first->serial}, second.to);
  CHECK(caller.stage.none<msg::Answer>());
  caller.stage.give(msg::RoutedAnswer{.session = 3, .serial = first->serial}, first.to);
  caller.stage.give(msg::RoutedAnswer{.session = 3, .serial = first->serial}, second.to);
  CHECK(caller.stage.take_all<msg::Answer>().size() == 1);
}

TEST_CASE("a member that a call was not sent to can neither answer it nor draw it elsewhere") {
  Caller caller;
  caller.call();
  caller.locate_at(ann);
  const auto sent = caller.stage.take<msg::RoutedCall>();
  const Address other = remote(bob, Role::service, 5);
  caller.stage.give(msg::RoutedAnswer{.session = 3, .serial = sent->serial}, other);
  CHECK(caller.stage.none<msg::Answer>());
  caller.stage.give(msg::ServiceGone{.instance = InstanceId{5},
                                     .where = {{.member = bob, .instance = InstanceId{8}}}},
                    other);
  CHECK(caller.stage.none<msg::RoutedCall>());
}

TEST_CASE("a call that nobody answers is repeated, and ends with its outcome unknown") {
  Caller caller;
  caller.call();
  caller.locate_at(ann);
  caller.stage.pass(5100ms);
  CHECK(caller.stage.take_all<msg::RoutedCall>().size() > 4);
  const msg::Failure refusal = caller.refusal();
  CHECK(refusal.fault == Fault::unavailable);
  CHECK(refusal.message.find("may or may not be applied") != std::string::npos);
}

TEST_CASE("a call to a name that the leader does not know is refused") {
  Caller caller;
  caller.call();
  caller.stage.give(no_such_service("s"), {}, caller.stage.take<msg::Read>().tag);
  CHECK(caller.refusal().fault == Fault::bad_input);
}

TEST_CASE("only a window of calls is on its way, from the oldest that is open") {
  Caller caller;
  for (std::size_t count = 0; count < service_settings.call_window + 10; ++count) caller.call();
  caller.locate_at(ann);
  CHECK(caller.stage.take_all<msg::RoutedCall>().size() == service_settings.call_window);
  caller.stage.give(msg::RoutedAnswer{.session = 3, .serial = 2}, remote(ann, Role::service, 5));
  CHECK(caller.stage.none<msg::RoutedCall>());
  caller.stage.give(msg::RoutedAnswer{.session = 3, .serial = 1}, remote(ann, Role::service, 5));
  const auto next = caller.stage.take_all<msg::RoutedCall>();
  REQUIRE(next.size() == 2);
  CHECK(next.front()->settled == 3);
}

}  // namespace
}  // namespace mesh::test
