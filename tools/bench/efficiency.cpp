// What a fleet adds to the cost of a native program's items.
#include <fmt/core.h>

#include "benchmark.hpp"
#include "plain_loops.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct EfficiencyTrial {
  std::string work;
  std::string program;
  std::string setup;
  /// About two and a half seconds' worth, so that a job's start and end count but do not rule.
  std::uint64_t items = 0;
  bool keeps_results = true;
  double target = 0;
};

double seconds_on_fleet(Fleet& fleet, const EfficiencyTrial& trial) {
  const Words job{"--array",   fmt::format("1-{}", trial.items),
                  "--program", test::example(trial.program),
                  "--setup",   trial.setup,
                  "--mode",    trial.keeps_results ? "collect" : "count"};
  std::string id;
  const double seconds = seconds_of([&] { id = submit_and_wait(fleet, job); });
  verify_counts(fleet, id, trial.items);
  if (trial.keeps_results) {
    read_back(fleet, id, trial.items, [](std::uint64_t /*item*/) { return 0; });
  }
  return seconds;
}

std::string item_rate_text(std::uint64_t items, double seconds) {
  const double rate = static_cast<double>(items) / seconds;
  return rate < 1e6 ? fmt::format("{:.0f}/s", rate) : fmt::format("{:.2f} M/s", rate / 1e6);
}

Rows beside_plain_loop(int repeats, const EfficiencyTrial& trial) {
  Fleet fleet;
  add_three_members(fleet);
  const std::vector<Samples> seconds = interleave(
      repeats, {[&] { return seconds_on_fleet(fleet, trial); },
                [&] { return plain_program_seconds(trial.program, trial.setup, trial.items); }});

  const double efficiency = seconds[1].median() / seconds[0].median();
  return {{.work = trial.work + ", three members",
           .figure = item_rate_text(trial.items, seconds[0].median()),
           .baseline = item_rate_text(trial.items, seconds[1].median()) + " (two threads)",
           .ratio = fmt::format("{:.1f}%", 100 * efficiency),
           .target = fmt::format("{:.0f}%", 100 * trial.target),
           .holds = efficiency >= trial.target,
           .note = fmt::format("{} items, mesh {} s, two threads {} s", trial.items,
                               seconds[0].range(), seconds[1].range())}};
}

}  // namespace

Rows spin_efficiency(int repeats) {
  return beside_plain_loop(repeats, {.work = "spin.so, 10 us items",
                                     .program = "spin",
                                     .setup = "10us",
                                     .items = 500'000,
                                     .target = 0.9});
}

Rows short_spin_efficiency(int repeats) {
  return beside_plain_loop(repeats, {.work = "spin.so, 1 us items",
                                     .program = "spin",
                                     .setup = "1us",
                                     .items = 5'000'000,
                                     .target = 0.8});
}

Rows noop_efficiency(int repeats) {
  return beside_plain_loop(repeats, {.work = "noop.so, mode count",
                                     .program = "noop",
                                     .items = 3'000'000'000,
                                     .keeps_results = false,
                                     .target = 0.9});
}

}  // namespace mesh::bench
