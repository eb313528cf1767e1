// What it costs heat.so that a rank can be replayed, and how soon a lost rank computes again.
#include <fmt/core.h>

#include <stdexcept>

#include "benchmark.hpp"
#include "harness/diary.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct RankSettings {
  /// The default plate, for long enough that each rank is saved several times.
  static constexpr const char* timed_plate = "steps=5000";
  static constexpr double most_cost = 0.10;

  static constexpr const char* killed_plate = "steps=1000000000";
  static constexpr int killed_rank = 2;
  static constexpr double recovery_seconds = 2;
};

/// The founder runs nothing, and each of the others has room for one rank.
void add_members(Fleet& fleet, const Words& names) {
  fleet.add("a", {"--cpus", "0"});
  for (const std::string& name : names) fleet.add(name, {"--cpus", "1"});
  fleet.await_voters(5);
}

Words heat(const std::string& setup, const Words& flags) {
  return Words{"-n", "4", "--program", test::example("heat"), "--setup", setup} + flags;
}

double recovery_seconds() {
  Fleet fleet;
  add_members(fleet, {"b", "c", "d", "e", "f"});
  const std::string id = fleet.submit(heat(
      fmt::format("{},diary=diary", RankSettings::killed_plate), {"--checkpoint-every", "2s"}));
  const auto processes = [&](int rank) {
    return test::processes_in(fleet.scratch() / "diary", rank);
  };
  test::eventually("the rank has a checkpoint", [&] {
    return !processes(RankSettings::killed_rank).empty() &&
           !fleet.job(id)["gang"].elements().at(RankSettings::killed_rank)["checkpoint"].is_null();
  });
  const std::string member = processes(RankSettings::killed_rank).front().member;
  const double seconds = seconds_of([&] {
    fleet.kill(member);
    test::eventually("the rank has taken a step again", [&] {
      const auto lives = processes(RankSettings::killed_rank);
      return lives.size() > 1 && lives.back().has_stepped;
    });
  });
  for (int rank = 0; rank < 4; ++rank) {
    const auto lives = processes(rank);
    if (rank == RankSettings::killed_rank ? lives.back().first_step == 0 : lives.size() != 1) {
      throw std::runtime_error("the killed rank did not start alone from its checkpoint");
    }
  }
  return seconds;
}

}  // namespace

Rows replay_cost(int repeats) {
  Fleet fleet;
  add_members(fleet, {"b", "c", "d", "e"});
  std::string checksum;
  std::int64_t checkpoints = 0;
  const auto timed = [&](const Words& flags) {
    const test::Launch run = fleet.client(Words{"run"} + heat(RankSettings::timed_plate, flags));
    std::string printed;
    const double seconds = seconds_of([&] { printed = succeed(run).out; });
    if (checksum.empty()) checksum = printed;
    if (printed.empty() || printed != checksum) throw std::runtime_error("the checksums differ");
    return seconds;
  };
  const std::vector<Samples> seconds =
      interleave(repeats, {[&] {
                             const double taken = timed({"--checkpoint-every", "2s"});
                             checkpoints = fleet.job(fleet.newest_job())["checkpoints"].number();
                             return taken;
                           },
                           [&] { return timed({"--no-replay"}); }});
  const double cost = seconds[0].median() / seconds[1].median() - 1;
  return {{.work = "heat.so on four members, logged and saved every 2 s",
           .figure = fmt::format("{:.2f} s", seconds[0].median()),
           .baseline = fmt::format("{:.2f} s (--no-replay)", seconds[1].median()),
           .ratio = fmt::format("{:+.1f}%", 100 * cost),
           .target = fmt::format("under +{:.0f}%", 100 * RankSettings::most_cost),
           .holds = cost < RankSettings::most_cost,
           .note = fmt::format("{}; {} checkpoints in the last run; logged {} s, --no-replay {} s",
                               RankSettings::timed_plate, checkpoints, seconds[0].range(),
                               seconds[1].range())}};
}

Rows rank_recovery(int repeats) {
  const Samples seconds = interleave(repeats, {recovery_seconds})[0];
  return {{.work = "kill -9 of a rank's member, to the rank's first step elsewhere",
           .figure = fmt::format("{:.2f} s", seconds.median()),
           .target = fmt::format("at most {} s", RankSettings::recovery_seconds),
           .holds = seconds.median() <= RankSettings::recovery_seconds,
           .note = seconds.range() + " s"}};
}

}  // namespace mesh::bench
