// One roster, its member actor and the monitor, driven by hand.
#include "fleet/roster.hpp"

#include "fleet/member.hpp"
#include "fleet/monitor.hpp"
#include "fleet/view.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

using msg::Presence;

constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr MemberId cy{3};

msg::MemberRecord record_of(MemberId id, std::uint64_t incarnation = 1) {
  return {.id = id,
          .name = "m" + std::to_string(raw(id)),
          .incarnation = incarnation,
          .version = raw(id)};
}

/// Member 2 of three voters, just started.
struct Follower {
  Roster roster;
  test::Stage stage{roster, remote(bob, Role::roster)};
  msg::FleetView latest;

  explicit Follower(std::uint64_t incarnation = 1) {
    stage.give(msg::RosterStart{.fleet = "f", .self = {record_of(bob, incarnation)}});
    stage.give(msg::Rows{}, local(Role::store));
    stage.pass();
    CHECK(stage.none<msg::Candidates>());
    stage.give(msg::RosterRecords{.records = {record_of(ada), record_of(bob), record_of(cy)}});
    stage.give(msg::Leadership{.term = Term{1}, .leader = ada, .voters = {ada, bob, cy}});
  }
  void hear(MemberId peer, std::uint64_t incarnation = 1) {
    stage.give(msg::PeerConnected{.member = peer, .incarnation = incarnation});
  }
  const msg::FleetView& view() {
    stage.pass();
    while (const auto sent = stage.maybe<msg::FleetView>()) latest = sent->message;
    return latest;
  }
  msg::MemberView seen(MemberId id) { return *find_member(view(), id); }
};

TEST_CASE("a member actor ends after its silent beats, however long each beat took") {
  Member member;
  test::Stage stage(member, remote(ada, Role::member, 9));
  stage.give(msg::MemberStart{.incarnation = 4, .silent_beats = 2});
  stage.pass(1h);
  for (int round = 0; round < 3; ++round) {
    stage.give(msg::MemberHeard{.incarnation = 4});
    stage.give(msg::MemberBeat{});
    stage.give(msg::MemberBeat{});
  }
  CHECK_FALSE(stage.exit);
  SUBCASE("silence") {
    stage.give(msg::MemberBeat{});
  }
  SUBCASE("a refused dial") {
    stage.give(msg::PeerRefused{});
  }
  SUBCASE("a new incarnation") {
    stage.give(msg::MemberHeard{.incarnation = 5});
  }
  CHECK(stage.exit == "");
}

TEST_CASE("a member that is never heard from is lost after the timeout, and still probed") {
  Follower follower;
  follower.hear(ada);
  follower.stage.pass(2900ms);
  CHECK(follower.seen(cy).presence == Presence::unknown);
  follower.stage.pass(100ms);
  CHECK(follower.seen(cy).presence == Presence::lost);
  follower.stage.outbox.clear();
  follower.stage.pass(500ms);
  CHECK(follower.stage.take_all<msg::RosterHeartbeat>().back().to == remote(cy, Role::roster));
}

TEST_CASE("a refused dial of the leader reaches the replica and the view with no delay") {
  Follower follower;
  follower.hear(ada);
  const std::uint64_t actor = follower.seen(ada).actor;
  CHECK(follower.view().leader == ada);
  CHECK(follower.stage.take_all<msg::Candidates>().back()->members.at(0).alive());

  follower.stage.give(msg::PeerRefused{.member = ada});
  CHECK(follower.view().leader == MemberId::none);
  CHECK(follower.stage.take<msg::PeerRefused>().to == local(Role::member, actor));
  CHECK_FALSE(follower.stage.take<msg::Candidates>()->members.at(0).alive());
}

TEST_CASE("the link learns committed incarnations, and the replica the version of its list") {
  Follower follower;
  follower.stage.give(
      msg::RosterRecords{.since = 3, .records = {{.id = cy, .incarnation = 7, .version = 4}}});
  follower.stage.pass();
  CHECK(follower.stage.take_all<msg::LinkPeers>().back()->peers.at(2).incarnation == 7);
  CHECK(follower.stage.take_all<msg::Candidates>().back()->version == 4);
}

TEST_CASE("a peer gets a new actor when it restarts, and when it returns from being lost") {
  Follower follower;
  follower.hear(cy);
  const std::uint64_t first = follower.seen(cy).actor;
  follower.hear(cy, 2);
  const std::uint64_t second = follower.seen(cy).actor;
  CHECK(second > first);
  CHECK(follower.stage.spawned.back() == local(Role::member, second));

  follower.stage.give(msg::Exited{.role = Role::member, .key = first});
  CHECK(follower.seen(cy).presence == Presence::alive);
  follower.stage.give(msg::Exited{.role = Role::member, .key = second});
  CHECK(follower.seen(cy).presence == Presence::lost);
  follower.hear(cy, 2);
  CHECK(follower.seen(cy).actor > second);
}

TEST_CASE("a member announces itself until its record is current") {
  Follower follower(2);
  follower.stage.pass();
  const auto proposal = follower.stage.take<msg::Propose>();
  CHECK(proposal.to == remote(ada, Role::replica));
  CHECK(proposal->kind == kind_of<msg::AnnounceMember>);
  follower.stage.give(msg::NotLeader{});
  follower.stage.pass(20ms);
  follower.stage.take<msg::Propose>();
  follower.stage.pass(500ms);
  follower.stage.take<msg::Propose>();

  msg::MemberRecord current = record_of(bob, 2);
  current.version = 4;
  follower.stage.give(msg::RosterRecords{.since = 3, .records = {current}});
  follower.stage.pass(1s);
  CHECK(follower.stage.none<msg::Propose>());
}

TEST_CASE("an update that would leave a gap is not taken; what is missing is asked for") {
  Follower follower;
  follower.stage.outbox.clear();
  follower.stage.give(msg::RosterRecords{.since = 4, .records = {record_of(MemberId{5})}},
                      remote(ada, Role::roster));
  CHECK(follower.stage.take<msg::RosterPull>()->since == 3);
  CHECK(follower.view().members.size() == 3);
}

TEST_CASE("records that the store failed to keep are written again") {
  Follower follower;
  follower.stage.pass();
  const auto failed = follower.stage.take<msg::WriteRows>();
  follower.stage.give(msg::Failure{}, local(Role::store), failed.tag);
  follower.stage.pass(500ms);
  const auto again = follower.stage.take<msg::WriteRows>();
  CHECK(again.message == failed.message);
  follower.stage.give(msg::Done{}, local(Role::store), again.tag);
  follower.stage.pass(1s);
  CHECK(follower.stage.none<msg::WriteRows>());
}

TEST_CASE("a link that has restarted is told the peers again") {
  Follower follower;
  follower.stage.pass();
  follower.stage.outbox.clear();
  follower.stage.give(msg::Exited{.role = Role::link});
  follower.stage.pass(500ms);
  CHECK(follower.stage.take<msg::LinkPeers>()->peers.size() == 3);
}

TEST_CASE("a subscriber outlives the exit of its predecessor, and not its own") {
  Follower follower;
  const auto told_after_a_change = [&](std::uint64_t incarnation) {
    follower.stage.outbox.clear();
    follower.hear(cy, incarnation);
    follower.stage.pass();
    return follower.stage.take_all<msg::FleetView>().back().to == local(Role::dispatcher);
  };
  follower.stage.give(msg::WatchFleet{}, local(Role::dispatcher));
  follower.stage.give(msg::Exited{.role = Role::dispatcher});
  CHECK(told_after_a_change(1));
  follower.stage.give(msg::Exited{.role = Role::dispatcher});
  CHECK_FALSE(told_after_a_change(2));
}

TEST_CASE("a large fleet's arrivals are published together, and its own cordon at once") {
  Follower follower;
  std::uint64_t version = 3;
  const auto tell = [&](msg::MemberRecord record) {
    record.version = version + 1;
    follower.stage.give(msg::RosterRecords{.since = version++, .records = {record}});
    return follower.view().members.size();
  };
  for (std::uint64_t id = 4; id <= 100; ++id) REQUIRE(tell(record_of(MemberId{id})) == id);
  for (std::uint64_t id = 101; id <= 150; ++id) REQUIRE(tell(record_of(MemberId{id})) == 100);
  follower.stage.pass(101ms);
  CHECK(follower.view().members.size() == 150);
  CHECK(follower.stage.take_all<msg::LinkPeers>().back()->peers.size() == 150);

  CHECK(tell(record_of(MemberId{151})) == 150);
  msg::MemberRecord cordoned = record_of(bob);
  cordoned.mode = msg::Mode::cordoned;
  CHECK(tell(cordoned) == 151);
}

TEST_CASE("hearsay does not bring back a leader that has stepped down") {
  LeaderNews news(MemberId{9});
  const msg::RosterHeartbeat claim{.term = Term{3}, .leader = ada, .voters = {ada, bob, cy}};
  news.peer_says(bob, claim);
  CHECK(news.current().leader == ada);
  news.peer_says(ada, {.term = Term{3}, .voters = {ada, bob, cy}});
  news.peer_says(bob, claim);
  CHECK(news.current().leader == MemberId::none);
}

TEST_CASE("a standby believes the leader that it has lost its seat") {
  LeaderNews news(bob);
  news.replica_says({.term = Term{3}, .voters = {ada}, .standbys = {bob}});
  news.peer_says(ada, {.term = Term{3}, .leader = ada, .voters = {ada}, .standbys = {cy}});
  CHECK(news.current().leader == ada);
  CHECK_FALSE(is_seated(news.current(), bob));
}

TEST_CASE("the state folder is marked once the fleet has a second member") {
  const test::Scratch scratch;
  const StateFolder folder{scratch.path()};
  Monitor monitor(folder, msg::WhenBusy::ignore);
  test::Stage stage(monitor, remote(ada, Role::monitor));
  stage.give(msg::Start{});
  stage.give(msg::FleetView{.members = {{}}});
  CHECK(::access(folder.peers().c_str(), F_OK) != 0);
  stage.give(msg::FleetView{.members = {{}, {}}});
  CHECK(::access(folder.peers().c_str(), F_OK) == 0);
}

}  // namespace
}  // namespace mesh
