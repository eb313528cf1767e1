// The method that all benchmarks share: turns, medians, the standard fleets, and checks.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/fleet.hpp"

namespace mesh::bench {

using test::Fleet;
using test::Words;
// Words is a std::vector, so argument-dependent lookup does not find this.
using test::operator+;

/// The baselines use this many threads or processes, and every fleet offers this many CPUs.
constexpr int cpus = 2;

/// How long one timed command may take.
constexpr Duration time_limit = 10min;

class Samples {
 public:
  void add(double value) { values_.push_back(value); }
  double median() const;
  /// The lowest and the highest, each times `scale`.
  std::string range(double scale = 1) const;

 private:
  std::vector<double> values_;
};

/// Runs the trials in turn, `repeats` times over, so that a change in the machine's speed touches
/// them alike. A first round warms the caches and is not counted. Gives each trial's samples.
std::vector<Samples> interleave(int repeats, const std::vector<std::function<double()>>& trials);

double seconds_of(const std::function<void()>& work);

/// Runs a command, which must succeed.
test::Ended succeed(const test::Launch& launch);

void add_lone_member(Fleet& fleet);

/// Three voters: the leader, which clients talk to, runs nothing, and the others have one CPU each.
void add_three_members(Fleet& fleet);
void add_three_members_with(Fleet& fleet, const Words& flags);

/// Submits a job and waits for it. Returns its id.
std::string submit_and_wait(Fleet& fleet, const Words& arguments);

/// Checks that the job is done, with this many items and no failure or duplicate.
void verify_counts(Fleet& fleet, const std::string& id, std::uint64_t items);

/// Runs a command, which must succeed, and hands over each line of its stdout, with its pid. The
/// command is at most a few MiB ahead.
void read_lines(test::Launch launch, const std::function<void(std::string_view, pid_t)>& take);

/// Reads the results of items 1 to `items` through `mesh results --csv`, and checks each.
void read_back(Fleet& fleet, const std::string& id, std::uint64_t items,
               const std::function<std::int64_t(std::uint64_t item)>& expected);

}  // namespace mesh::bench
