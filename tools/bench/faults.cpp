// How soon a fleet of three gets over a killed leader, and over a paused member.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct FaultTargets {
  static constexpr double failover_seconds = 0.5;
  static constexpr double pause_seconds = 4;
};

std::string a_follower(Fleet& fleet, const std::string& leader) {
  Words names = fleet.running_members();
  std::erase(names, leader);
  return names.front();
}

double failover_seconds() {
  Fleet fleet;
  fleet.add_three();
  const std::string leader = fleet.await_leader();
  const test::Launch submit = fleet.client({"submit", "--", "true"}, a_follower(fleet, leader));
  std::string id;
  const double seconds = seconds_of([&] {
    fleet.kill(leader);
    id = test::lines_of(succeed(submit).out).at(0);
  });
  succeed(fleet.client({"wait", id}));
  verify_counts(fleet, id, 1);
  return seconds;
}

/// Each member is in the middle of an item when one is paused. The others' items then end, so the
/// job ends as soon as the paused member's item has run elsewhere.
double pause_seconds(bool of_leader) {
  Fleet fleet;
  fleet.add_three();
  const std::string leader = fleet.await_leader();
  const std::string follower = a_follower(fleet, leader);
  const std::string& paused = of_leader ? leader : follower;
  const std::string& other = of_leader ? follower : leader;

  Descriptor gate(::open(fleet.scratch().write("gate", "").c_str(), O_RDONLY | O_CLOEXEC));
  if (::flock(gate.get(), LOCK_EX) != 0) throw std::runtime_error("cannot lock the gate");
  const std::string id = fleet.submit(
      {"--array", "1-3", "--shell", "echo >> started; flock -s gate echo $MESH_MEMBER"});
  const auto await_starts = [&](std::size_t count) {
    test::eventually(fmt::format("{} items have started", count),
                     [&] { return test::content_of(fleet.scratch() / "started").size() >= count; });
  };
  await_starts(3);
  const double seconds = seconds_of([&] {
    fleet.process(paused).signal(SIGSTOP);
    gate.reset();
    await_starts(4);
  });

  succeed(fleet.client({"wait", id}, other));
  const Words ran_on = test::lines_of(fleet.output({"logs", id}, other));
  if (ran_on.size() != 3 || std::count(ran_on.begin(), ran_on.end(), paused) != 0) {
    throw std::runtime_error("the paused member's item did not run elsewhere");
  }
  return seconds;
}

Row within(const std::string& work, const Samples& seconds, double target_seconds) {
  return {.work = work,
          .figure = fmt::format("{:.2f} s", seconds.median()),
          .target = fmt::format("at most {} s", target_seconds),
          .holds = seconds.median() <= target_seconds,
          .note = seconds.range() + " s"};
}

}  // namespace

Rows failover(int repeats) {
  return {within("kill -9 of the leader, to a new submit",
                 interleave(repeats, {failover_seconds})[0], FaultTargets::failover_seconds)};
}

Rows paused_members(int repeats) {
  const std::vector<Samples> seconds = interleave(
      repeats, {[] { return pause_seconds(true); }, [] { return pause_seconds(false); }});
  return {within("SIGSTOP of the leader, to its item running elsewhere", seconds[0],
                 FaultTargets::pause_seconds),
          within("SIGSTOP of a follower, to its item running elsewhere", seconds[1],
                 FaultTargets::pause_seconds)};
}

}  // namespace mesh::bench
