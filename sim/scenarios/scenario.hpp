// One whole run: a seed picks the fleet, the work and the faults, and the checkers have their say.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkers/probes.hpp"
#include "scenarios/faults.hpp"

namespace mesh::sim {

struct Stage;

/// What a script has measured, by name.
using Figures = std::map<std::string, double>;
/// Real time, from any start.
using Stopwatch = Duration (*)();

enum class Work : std::uint8_t { by_seed, services, lockstep, blobs, images, policy, gangs, open };

struct Scenario {
  std::string_view name;
  std::string_view summary;
  /// The seed picks some of these.
  std::vector<Harm> harms;
  /// Whether one term, and one run of each attempt, must be enough.
  bool undisturbed = false;
  Work work = Work::by_seed;
  /// Takes the place of seeded work and faults.
  void (*script)(const Stage&) = nullptr;
  /// For a script that measures: its fleet's size, which then has the product's own limits.
  std::optional<std::uint32_t> members;
};

/// The first is the default.
const std::vector<Scenario>& scenarios();

struct RunOptions {
  std::uint64_t seed = 0;
  const Scenario* scenario = &scenarios().front();
  /// By default the seed picks it.
  std::optional<std::uint32_t> members;
  /// Sees every step.
  Observer* onlooker = nullptr;
  /// Each member's trace goes into a folder below this one, unless it is empty.
  std::string trace_folder;
  /// As World::reloads.
  bool reloads = false;
  /// With one, the figures include real time, and so differ from run to run.
  Stopwatch stopwatch = nullptr;
};

struct RunReport {
  std::optional<std::string> failure;
  std::uint64_t hash = 0;
  std::uint64_t steps = 0;
  Duration virtual_time{};
  ProbeCounts probes;
  Figures figures;
};

RunReport run_scenario(const RunOptions& options);

}  // namespace mesh::sim
