// Seats and removals, when they cross each other or a disk takes nothing.
#include "replicas.hpp"

namespace mesh::test {
namespace {

TEST_CASE("a member whose removal is in the log is not promoted before the candidates show it") {
  World world(2, 1);
  REQUIRE(world.seats(1, 1));
  // The removal waits for the leader's disk, while the standbys have all that is committed.
  world.isolated = 3;
  world.start(3);
  REQUIRE(world.seats(1, 2));
  world.members.at(1).disk->set_slow(2s);
  const std::uint64_t removal = world.remove(1, 2);
  world.pass(1ms);
  world.isolated = 0;
  REQUIRE(world.await(removal).is<msg::Done>());
  world.members.at(1).disk->set_slow({});
  world.pass(3s);
  CHECK(world.raft(1).log().seats().voters.size() == 1);

  world.members.at(2).may_vote = false;
  world.candidates_version = 1;
  world.crash(2);
  CHECK(world.seats(1, 1));
  CHECK(world.count(world.propose(1, 7)) == 1);
  world.start(4);
  CHECK(world.seats(3, 0));
}

TEST_CASE("a voter whose disk takes nothing for long gives its seat to a standby") {
  World world(4, 2);
  REQUIRE(world.seats(3, 1));
  const MemberId voter = world.raft(1).log().seats().voters.back();
  Duration unnoticed{};
  SUBCASE("it is full") {
    world.members.at(raw(voter)).disk->set_full(true);
  }
  SUBCASE("it hangs") {
    world.members.at(raw(voter)).disk->set_slow(24h);
    unnoticed = small_settings().disk_patience;
  }
  world.await(world.propose(1, 7));
  world.pass(unnoticed + small_settings().replace_after - 1s);
  CHECK(votes(world.raft(1).log().seats(), voter));
  world.pass(3s);
  CHECK(world.seats(3, 1, 0s));
  CHECK_FALSE(votes(world.raft(1).log().seats(), voter));
}

TEST_CASE("a removal that would leave the quorum to a voter with a full disk is refused") {
  World world(3, 3);
  REQUIRE(world.seats(3, 0));
  world.members.at(3).disk->set_full(true);
  world.await(world.propose(1, 7));
  world.pass(1s);
  const auto refusal = world.await(world.remove(1, 2)).as<msg::Failure>();
  REQUIRE(refusal.has_value());
  CHECK(refusal.value().message.find("the disk of m3") != std::string::npos);
  CHECK(world.await(world.remove(1, 3)).is<msg::Done>());
}

}  // namespace
}  // namespace mesh::test
