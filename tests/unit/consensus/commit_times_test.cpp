// The histogram of commit times, alone and in real replicas.
#include "consensus/commit_times.hpp"

#include <numeric>

#include "replicas.hpp"

namespace mesh::test {
namespace {

std::uint64_t commits_in(const msg::CommitLatency& latency) {
  return std::accumulate(latency.counts.begin(), latency.counts.end(), std::uint64_t{0});
}

msg::CommitLatency latency_of(World& world, std::uint64_t id) {
  const msg::Read read{.kind = kind_of<msg::CommitLatencyQuery>,
                       .body = Payload{msg::CommitLatencyQuery{}}.copy()};
  return world.await(world.tell(id, read)).as<msg::CommitLatency>().value();
}

TEST_CASE("a commit counts in the first bucket whose bound it does not pass") {
  CommitTimes times;
  for (const Duration took : std::vector<Duration>{0ns, 250us, 250us + 1ns, 5s, 1h}) {
    times.add(Term{1}, took);
  }
  const msg::CommitLatency latency = times.in_term(Term{1});
  CHECK(latency.counts == Numbers{2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1});
  CHECK(latency.bounds_ns.size() + 1 == latency.counts.size());
  CHECK(latency.sum_ns == 3'605'000'500'001);
}

TEST_CASE("commit times start anew in each term") {
  CommitTimes times;
  times.add(Term{1}, 1s);
  CHECK(times.in_term(Term{3}).counts == Numbers(15));
  CHECK(times.in_term(Term{3}).sum_ns == 0);
  times.add(Term{3}, 2ns);
  CHECK(commits_in(times.in_term(Term{3})) == 1);
  CHECK(times.in_term(Term{3}).sum_ns == 2);
}

TEST_CASE("the leader times a command for as long as its voters keep it waiting") {
  World world(3, 1);
  REQUIRE(world.seats(3, 0));
  const std::uint64_t leader = world.leader();
  world.await(world.propose(leader, 1));
  const msg::CommitLatency before = latency_of(world, leader);
  CHECK(commits_in(before) == 1);

  world.isolated = leader;
  const std::uint64_t held_up = world.propose(leader, 2);
  world.pass(60ms);
  world.isolated = 0;
  CHECK(world.count(held_up) == 2);
  const msg::CommitLatency after = latency_of(world, leader);
  CHECK(commits_in(after) == 2);
  CHECK(after.sum_ns - before.sum_ns >= 60'000'000);
}

}  // namespace
}  // namespace mesh::test
