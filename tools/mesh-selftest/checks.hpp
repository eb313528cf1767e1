// What the self-test checks and times on one card.
#pragma once

#include <string>

#include "settings.hpp"
#include "trial_fleet.hpp"

namespace mesh::selftest {

/// The member that runs the jobs, and the one that a service moves to.
constexpr const char* first_member = "a";
constexpr const char* second_member = "b";

struct Trial {
  TrialFleet& fleet;
  std::string examples;
  Sizes sizes;
  std::string card;
  /// False on the driver's test double, whose times say nothing of any card.
  bool shows_times = false;

  std::string example(std::string_view name) const { return fmt::format("{}/{}", examples, name); }
};

/// What a check found, when it has not failed.
struct Finding {
  std::string text;
  bool skipped = false;
};

Result<Finding> check_collatz(Trial& trial);
Result<Finding> check_render(Trial& trial);
Result<Finding> check_source(Trial& trial);
Result<Finding> check_fault(Trial& trial);
/// Adds the second member.
Result<Finding> check_service(Trial& trial);

struct Workload {
  std::string name;
  std::string setup;
  /// More options of `mesh submit`.
  Words options;
};

/// Rates are in items a second.
struct Timing {
  std::uint64_t items = 0;
  double bare_rate = 0;
  /// From its first result to its last.
  double mesh_rate = 0;
  /// From the submit to the first result.
  Duration start_up{};
};

/// Runs the same items in a bare loop that takes about `lasting`, and then as a job.
Result<Timing> time_workload(Trial& trial, const Workload& workload, Duration lasting);

}  // namespace mesh::selftest
