// Elections, commands, catching up and faults, among real replicas.
#include "consensus/outdated.hpp"
#include "replicas.hpp"

namespace mesh::test {
namespace {

TEST_CASE("a fleet of one leads at once, and a request takes effect once across a restart") {
  World world(1, 1);
  REQUIRE(world.seats(1, 0, 20ms));
  CHECK(world.count(world.propose(1, 70)) == 1);
  CHECK(world.count(world.propose(1, 80)) == 2);
  CHECK_FALSE(world.raft(1).deadline().has_value());
  world.crash(1);
  world.start(1);
  REQUIRE(world.seats(1, 0, 20ms));
  CHECK(world.count(world.propose(1, 70)) == 1);
  CHECK(world.count(world.read(1, false)) == 2);
  CHECK(world.await(world.tell(1, msg::HandOver{})).is<msg::Done>());
}

TEST_CASE("an unknown command, an unknown question and an oversized command fail") {
  World world(1, 1);
  REQUIRE(world.seats(1, 0));
  const Index last = world.raft(1).log().last();
  CHECK(world.await(world.tell(1, msg::Propose{.kind = 5})).is<msg::Failure>());
  CHECK(world.raft(1).log().last() == last);
  CHECK(world.await(world.tell(1, msg::Read{.kind = 5})).is<msg::Failure>());
  const auto refusal = world.await(
      world.tell(1, msg::Propose{.kind = kind_of<msg::Tick>, .body = Bytes((8U << 20U) + 1)}));
  CHECK(refusal.as<msg::Failure>().value().fault == Fault::bad_input);
}

msg::Propose command_of(const std::string& user, std::uint64_t request) {
  const Payload tick = msg::Tick{.serial = request};
  return {.request = request, .kind = tick.kind(), .body = tick.copy(), .user = user};
}

TEST_CASE("what a user may not ask stays out of the log, and no replica answers it") {
  World world(3, 1);
  REQUIRE(world.seats(3, 0));
  const std::uint64_t leader = world.leader();
  const Index last = world.raft(leader).log().last();
  CHECK(world.await(world.tell(leader, command_of("eve", 7))).is<msg::Failure>());
  CHECK(world.raft(leader).log().last() == last);
  for (const std::uint64_t id : {leader, leader % 3 + 1}) {
    const msg::Read read{.stale = true, .kind = kind_of<msg::Start>, .user = "eve"};
    CHECK(world.await(world.tell(id, read)).as<msg::Failure>().value().message == "not eve");
  }
}

TEST_CASE("two users take names one after the other, and their request ids are their own") {
  World world(3, 1);
  REQUIRE(world.seats(3, 0));
  const std::uint64_t first = world.tell(world.leader(), command_of("ann", 7));
  const std::uint64_t second = world.tell(world.leader(), command_of("bob", 7));
  CHECK(world.await(second).as<msg::Failure>().value().fault == Fault::unavailable);
  CHECK(world.count(first) == 1);
  CHECK(world.count(world.tell(world.leader(), command_of("bob", 7))) == 2);
  CHECK(world.count(world.tell(world.leader(), command_of("ann", 7))) == 1);
}

TEST_CASE("a malformed command of a known kind fails, and the replica goes on") {
  World world(1, 1);
  REQUIRE(world.seats(1, 0));
  const msg::Propose malformed{.kind = kind_of<msg::Tick>, .body = Bytes(3, 255)};
  CHECK(world.await(world.tell(1, malformed)).is<msg::Failure>());
  CHECK(world.count(world.propose(1, 7)) == 1);
}

TEST_CASE("a replica stops at a committed command that it does not know, until it is upgraded") {
  World world(3, 13);
  REQUIRE(world.seats(3, 0));
  World::Member& old = world.members.at(3);
  old.lore.commands.erase(kind_of<msg::Exited>);
  old.failure = "";
  world.await(world.propose(1, 7));
  world.await(world.remove(1, 9));
  world.await(world.propose(1, 8));
  world.pass(1s);
  CHECK(asks_for_upgrade(old.failure.value()));
  CHECK(old.numbers == Numbers{7});

  world.crash(3);
  old.lore = {};
  world.start(3);
  CHECK(world.within(2s, [&] { return old.numbers == Numbers{7, 8}; }));
}

TEST_CASE("the seats follow the fleet's size") {
  World world(1, 2);
  const std::vector<std::pair<std::size_t, std::size_t>> expected{{1, 1}, {3, 0}, {3, 1}, {5, 0},
                                                                  {5, 1}, {5, 2}, {5, 2}};
  for (const auto& [voters, standbys] : expected) {
    world.start(world.members.size() + 1);
    world.pass(1s);
    CHECK(world.seats(voters, standbys, 0s));
  }
  CHECK(world.raft(8).log().last() == 0);
  CHECK(world.await(world.read(8, true)).is<msg::NotLeader>());
}

TEST_CASE("a follower refuses commands and fresh reads, and soon serves stale ones") {
  World world(3, 3);
  REQUIRE(world.seats(3, 0));
  CHECK(world.count(world.propose(1, 7)) == 1);
  CHECK(world.await(world.propose(2, 8)).is<msg::NotLeader>());
  CHECK(world.await(world.read(2, false)).is<msg::NotLeader>());
  CHECK(world.count(world.read(2, true)) == 1);
}

TEST_CASE("a leader that is known to be lost is replaced within 200 ms") {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    World world(seed % 2 == 0 ? 3 : 5, seed);
    REQUIRE(world.seats(world.members.size(), 0));
    world.pass(3s);
    world.propose(1, 7);
    world.pass(1ms);
    world.crash(1);
    REQUIRE(world.within(200ms, [&] { return world.leader() != 0; }));
    CHECK(world.count(world.propose(world.leader(), 7)) == 1);
  }
}

TEST_CASE("a leader that is cut off steps down, and answers what waited with NotLeader") {
  World world(3, 4);
  REQUIRE(world.seats(3, 0));
  world.isolated = 1;
  const std::uint64_t command = world.propose(1, 7);
  const std::uint64_t question = world.read(1, false);
  CHECK(world.await(command).is<msg::NotLeader>());
  CHECK(world.await(question).is<msg::NotLeader>());
  CHECK(world.within(5s, [&] { return world.leader() > 1; }));
}

TEST_CASE("a leader hands over before it stops") {
  World world(3, 5);
  REQUIRE(world.seats(3, 0));
  CHECK(world.await(world.tell(1, msg::HandOver{})).is<msg::Done>());
  CHECK(world.within(50ms, [&] { return world.leader() > 1; }));
}

TEST_CASE("one slow disk, even the leader's, causes no election and stops no commit") {
  World world(3, 6);
  REQUIRE(world.seats(3, 0));
  const Term term = world.raft(1).term();
  world.members.at(1).disk->set_slow(20s);
  for (std::uint64_t number = 1; number <= 20; ++number) {
    CHECK(world.count(world.propose(1, number)) == number);
    world.pass(500ms);
  }
  CHECK(world.raft(1).term() == term);
}

TEST_CASE("a full disk acknowledges nothing, says why, and goes on when there is room") {
  World world(1, 7);
  REQUIRE(world.seats(1, 0));
  world.members.at(1).disk->set_full(true);
  const std::uint64_t waiting = world.propose(1, 7);
  world.pass(5s);
  CHECK_FALSE(world.answers.contains(waiting));
  const auto refusal = world.await(world.propose(1, 8)).as<msg::Failure>().value();
  CHECK(refusal.message.find("full") != std::string::npos);
  world.members.at(1).disk->set_full(false);
  CHECK(world.count(waiting) == 1);
}

TEST_CASE("a leader whose disk is full passes its place on") {
  World world(3, 8);
  REQUIRE(world.seats(3, 0));
  world.members.at(1).disk->set_full(true);
  world.propose(1, 7);
  REQUIRE(world.within(1s, [&] { return world.leader() > 1; }));
  CHECK(world.count(world.propose(world.leader(), 8)) == 2);
}

TEST_CASE("a leader whose disk hangs says so, and passes its place on") {
  World world(3, 14);
  REQUIRE(world.seats(3, 0));
  world.members.at(1).disk->set_slow(24h);
  CHECK(world.count(world.propose(1, 7)) == 1);
  world.pass(small_settings().disk_patience);
  REQUIRE(world.within(4s, [&] { return world.leader() > 1; }));
  CHECK(world.count(world.propose(world.leader(), 8)) == 2);
  const auto status = world.await(world.tell(1, msg::ReplicaQuery{})).as<msg::ReplicaStatus>();
  CHECK(status.value().disk_trouble.find("finish a write") != std::string::npos);
}

TEST_CASE("a replica tells where its log ends, which may be past what it knows to be committed") {
  World world(3, 15);
  REQUIRE(world.seats(3, 0));
  world.isolated = 1;
  world.propose(1, 7);
  const auto status = world.await(world.tell(1, msg::ReplicaQuery{})).as<msg::ReplicaStatus>();
  CHECK(status.value().last_index == status.value().commit + 1);
  CHECK(status.value().last_term == status.value().term);
  CHECK(status.value().disk_trouble.empty());
}

TEST_CASE("a follower that was briefly away gets entries, and one long away a snapshot") {
  World world(3, 9);
  REQUIRE(world.seats(3, 0));
  std::uint64_t number = 0;
  for (const bool long_away : {false, true}) {
    world.crash(3);
    world.pass(2s);
    for (int sent = 0; sent < (long_away ? 60 : 8); ++sent) world.await(world.propose(1, ++number));
    world.start(3);
    CHECK(world.within(2s, [&] { return world.members.at(3).numbers.size() == number; }));
    CHECK((world.carried[kind_of<msg::SnapshotChunk>] > 4) == long_away);
    CHECK(world.members.at(3).numbers == world.members.at(1).numbers);
  }
}

TEST_CASE("a voter that is lost for long gives its seat to a standby, and learns it on return") {
  World world(6, 10);
  REQUIRE(world.seats(5, 1));
  const std::uint64_t lost = raw(world.raft(1).log().seats().voters.back());
  world.crash(lost);
  world.pass(15s);
  CHECK(votes(world.raft(1).log().seats(), MemberId{lost}));
  world.pass(6s);
  CHECK(world.seats(5, 0, 0s));
  CHECK_FALSE(votes(world.raft(1).log().seats(), MemberId{lost}));

  world.start(7);
  world.start(8);
  world.pass(1s);
  REQUIRE_FALSE(is_seated(world.raft(1).log().seats(), MemberId{lost}));
  world.start(lost);
  world.pass(4s);
  const auto status = world.await(world.tell(lost, msg::ReplicaQuery{})).as<msg::ReplicaStatus>();
  CHECK(status.value().role == "member");
}

TEST_CASE("a loss without a standby lowers nothing") {
  World world(3, 11);
  REQUIRE(world.seats(3, 0));
  world.crash(3);
  world.pass(30s);
  CHECK(world.seats(3, 0, 0s));
}

TEST_CASE("a removed member loses its seat, even the leader, but not to a list that only lags") {
  World world(4, 12);
  REQUIRE(world.seats(3, 1));
  const Index seated_at = world.raft(1).log().seats_index();
  for (const bool listed : {false, true}) {
    world.members.at(2).listed = listed;
    world.announce();
    world.pass(3s);
  }
  CHECK(world.raft(1).log().seats_index() == seated_at);
  world.members.at(1).listed = false;
  world.announce();
  world.pass(6s);
  REQUIRE(world.seats(3, 0));
  CHECK_FALSE(is_seated(world.raft(world.leader()).log().seats(), MemberId{1}));
}

void disturb(World& world) {
  const std::uint64_t leader = world.leader();
  const bool aims = leader != 0 && world.random.below(2) == 0;
  const std::uint64_t id = aims ? leader : 1 + world.random.below(world.members.size());
  World::Member& member = world.members.at(id);
  const std::uint64_t fault = world.random.below(12);
  if (!member.site) {
    world.start(id);
  } else if (fault < 2) {
    world.crash(id);
    if (fault == 0) world.start(id);
  } else if (fault < 4) {
    world.isolated = fault == 2 ? id : 0;
  } else if (fault < 7) {
    member.disk->set_full(fault == 4);
    member.disk->set_slow(fault == 5 ? 300ms : 0ms);
  } else if (fault == 7) {
    world.tell(id, msg::HandOver{});
  } else if (fault == 8) {
    world.loss_percent = world.random.below(25);
  } else {
    for (auto& [other, one] : world.members) {
      if (!one.site) world.start(other);
      one.disk->set_full(false);
    }
  }
}

void heal(World& world) {
  world.loss_percent = 0;
  world.isolated = 0;
  for (auto& [id, member] : world.members) {
    member.disk->set_full(false);
    member.disk->set_slow({});
    if (member.site) world.crash(id);
  }
  for (auto& [id, member] : world.members) world.start(id);
}

TEST_CASE("replicas agree, and keep what was acknowledged, through crashes and lost mail") {
  std::uint64_t chunks = 0;
  std::uint64_t acknowledged = 0;
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    World world(3 + seed % 3, seed);
    std::map<std::uint64_t, std::uint64_t> proposed;
    for (std::uint64_t number = 1; number <= 300; ++number) {
      // Some requests are repeats, as a client's would be.
      const std::uint64_t request = number - std::min(number - 1, world.random.below(3));
      if (world.leader() != 0) proposed[world.propose(world.leader(), request)] = request;
      world.pass(from_ms(world.random.below(number % 4 == 0 ? 400 : 3)));
      if (number % 6 == 0) disturb(world);
    }
    heal(world);
    world.pass(5s);
    REQUIRE(world.leader() != 0);

    const Numbers& agreed = world.members.at(world.leader()).numbers;
    for (const auto& [id, member] : world.members) CHECK(member.numbers == agreed);
    CHECK(std::set(agreed.begin(), agreed.end()).size() == agreed.size());
    for (const auto& [tag, request] : proposed) {
      const auto place = world.answers[tag].as<msg::Tick>();
      if (!place) continue;
      ++acknowledged;
      CHECK(agreed.at(place->serial - 1) == request);
    }
    chunks += world.carried[kind_of<msg::SnapshotChunk>];
  }
  CHECK(acknowledged > 500);
  CHECK(chunks > 0);
}

}  // namespace
}  // namespace mesh::test
