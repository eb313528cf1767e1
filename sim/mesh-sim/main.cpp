// The simulator's command line.
#include <CLI/CLI.hpp>
#include <charconv>
#include <filesystem>
#include <thread>

#include "sweep.hpp"

namespace mesh::sim {
namespace {

/// A sweep of the default scenario that is this long must reach every probe.
constexpr std::uint64_t full_sweep = 10'000;
constexpr std::uint32_t max_members = 2000;
constexpr int bad_usage = 2;

/// `N` or `A-B`.
Result<> read_seeds(std::string_view text, Sweep& sweep) {
  auto parsed = std::from_chars(text.begin(), text.end(), sweep.run.seed);
  sweep.last_seed = sweep.run.seed;
  if (parsed.ec == std::errc{} && parsed.ptr != text.end() && *parsed.ptr == '-') {
    parsed = std::from_chars(parsed.ptr + 1, text.end(), sweep.last_seed);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != text.end() || sweep.last_seed < sweep.run.seed ||
      sweep.last_seed > INT64_MAX) {
    return bad_input("name the seeds, like --seed 7 or --seeds 1-500");
  }
  return {};
}

Result<> choose_scenario(std::string_view name, Sweep& sweep) {
  for (const Scenario& scenario : scenarios()) {
    if (scenario.name != name) continue;
    sweep.run.scenario = &scenario;
    return {};
  }
  return bad_input("there is no such scenario; `mesh-sim --help` lists them");
}

Result<> complete(Sweep& sweep) {
  const bool is_single = sweep.last_seed == sweep.run.seed;
  if (!is_single && (sweep.narrates || !sweep.run.trace_folder.empty())) {
    return bad_input("--verbose and --trace take a single --seed");
  }
  if (std::error_code ignored; std::filesystem::exists(sweep.run.trace_folder, ignored)) {
    return bad_input("--trace: {} exists already; name a new folder", sweep.run.trace_folder);
  }
  sweep.needs_every_probe =
      sweep.needs_every_probe || (sweep.last_seed - sweep.run.seed + 1 >= full_sweep &&
                                  sweep.run.scenario == &scenarios().front() && !sweep.run.members);
  return {};
}

std::string footer() {
  std::string text = "Scenarios:\n";
  for (const Scenario& one : scenarios())
    text += fmt::format("  {:<15}{}\n", one.name, one.summary);
  return text + "\nExample:\n  mesh-sim --seeds 1-500 --scenario partitions";
}

int run(int argc, char** argv) {
  CLI::App app("Runs a fleet's real actors in virtual time, under faults that a seed picks.");
  Sweep sweep{.threads = std::max(std::thread::hardware_concurrency(), 1U)};
  std::string seeds;
  std::string scenario{scenarios().front().name};
  app.add_option("--seed,--seeds", seeds, "One seed, or the range A-B");
  app.add_option("--members", sweep.run.members,
                 "The fleet's first size; by default the seed picks it")
      ->check(CLI::Range(1U, max_members));
  app.add_option("--scenario", scenario, "The faults to pick from, or a script");
  app.add_option("--threads", sweep.threads, "Seeds at once")->check(CLI::Range(1U, 1024U));
  app.add_flag("--twice", sweep.twice, "Run each again, saving and loading actors, and compare");
  app.add_flag("--probes", sweep.needs_every_probe, "Fail if a probe is never reached");
  app.add_flag("--stop", sweep.stops_at_failure, "Stop at the first seed that fails");
  app.add_flag("-v,--verbose", sweep.narrates, "Print every step");
  app.add_option("--trace", sweep.run.trace_folder, "Record a trace into this new folder");
  app.footer(footer());
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage;
  }
  Result<> usable = read_seeds(seeds, sweep);
  if (usable) usable = choose_scenario(scenario, sweep);
  if (usable) usable = complete(sweep);
  if (!usable) {
    fmt::print(stderr, "mesh-sim: {}\n", usable.error().message);
    return bad_usage;
  }
  return run_sweep(sweep) ? 0 : 1;
}

}  // namespace
}  // namespace mesh::sim

int main(int argc, char** argv) {
  try {
    return mesh::sim::run(argc, argv);
  } catch (const std::exception& thrown) {
    fmt::print(stderr, "mesh-sim: {}\n", thrown.what());
    return 1;
  }
}
