// What a member costs while it has nothing to do.
#include <fmt/core.h>

#include <ctime>
#include <stdexcept>
#include <thread>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct IdleSettings {
  /// Long enough to span several heartbeats.
  Duration window = 3s;
  double target_mib = 30;
  double target_percent = 0.5;
};
constexpr IdleSettings idle_settings;

double cpu_seconds(pid_t pid) {
  clockid_t clock = 0;
  timespec used{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
    throw std::runtime_error(fmt::format("cannot read the CPU time of process {}", pid));
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

/// With any worker that it has kept.
double resident_mib(pid_t member) {
  std::uint64_t bytes = test::rss_bytes(member);
  for (const pid_t child : test::descendants(member)) bytes += test::rss_bytes(child);
  return static_cast<double>(bytes) / (1 << 20);
}

struct Watched {
  std::string name;
  pid_t pid = 0;
  double cpu_at_start = 0;
  Samples percent;
  Samples mib;
};

/// The members have run a job first, so that they are idle and not merely new.
Rows watch(Fleet& fleet, int repeats) {
  verify_counts(fleet, submit_and_wait(fleet, {"--array", "1-100", "--", "true"}), 100);
  const std::string leader = fleet.await_leader();
  std::vector<Watched> members;
  for (const std::string& name : fleet.running_members()) {
    members.push_back({.name = name, .pid = fleet.process(name).pid()});
  }

  std::this_thread::sleep_for(idle_settings.window);
  for (int round = 0; round < repeats; ++round) {
    for (Watched& member : members) member.cpu_at_start = cpu_seconds(member.pid);
    const double seconds = seconds_of([] { std::this_thread::sleep_for(idle_settings.window); });
    for (Watched& member : members) {
      member.percent.add(100 * (cpu_seconds(member.pid) - member.cpu_at_start) / seconds);
      member.mib.add(resident_mib(member.pid));
    }
  }

  Rows rows;
  for (const Watched& member : members) {
    const std::string role = member.name == leader ? "the leader" : "follower " + member.name;
    const double mib = member.mib.median();
    const double percent = member.percent.median();
    rows.push_back(
        {.work = members.size() == 1 ? "idle, a lone member" : "idle, " + role + " of three",
         .figure = fmt::format("{:.1f} MiB, {:.2f}%", mib, percent),
         .target = fmt::format("{} MiB, {}% of a core", idle_settings.target_mib,
                               idle_settings.target_percent),
         .holds = mib <= idle_settings.target_mib && percent <= idle_settings.target_percent,
         .note = fmt::format("{} MiB, {}%", member.mib.range(), member.percent.range())});
  }
  return rows;
}

}  // namespace

Rows idle_members(int repeats) {
  Rows rows;
  for (const auto add_members : {add_lone_member, add_three_members}) {
    Fleet fleet;
    add_members(fleet);
    for (Row& row : watch(fleet, repeats)) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace mesh::bench
