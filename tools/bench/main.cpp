// mesh-bench: measures mesh beside its baselines, and prints the table.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <exception>
#include <fstream>

#include "benchmark.hpp"
#include "report.hpp"
#include "soak.hpp"

namespace mesh::bench {
namespace {

struct Benchmark {
  const char* name;
  const char* summary;
  Rows (*measure)(int repeats);
};

constexpr std::array benchmarks{
    Benchmark{"true-one", "10,000 x /bin/true on one member, beside xargs", commands_on_one},
    Benchmark{"true-three", "the same on three members", commands_on_three},
    Benchmark{"true-floor", "the same beside a bare posix_spawn loop", commands_beside_floor},
    Benchmark{"spin", "10 us items of spin.so, beside a plain two-thread loop", spin_efficiency},
    Benchmark{"spin-short", "the same for 1 us items", short_spin_efficiency},
    Benchmark{"noop", "the same for noop.so in mode count", noop_efficiency},
    Benchmark{"curve", "efficiency by item length, with xargs and GNU parallel", efficiency_curve},
    Benchmark{"keep", "20 M results of 8 bytes, beside plain streams and files", keeping_rate},
    Benchmark{"results", "20 M results of 8 bytes, kept and read back", kept_results},
    Benchmark{"json", "mesh results --json at two sizes, beside --csv", json_lines},
    Benchmark{"python", "Executor.map of empty calls, beside ProcessPoolExecutor", python_calls},
    Benchmark{"render", "render.so with --image, beside two plain threads", render_efficiency},
    Benchmark{"latency", "mesh run -- true, beside GNU parallel", run_latency},
    Benchmark{"first", "the first result from an empty folder, beside the second", first_result},
    Benchmark{"mpi", "starting four MPI ranks, beside mpiexec.mpich", mpi_start},
    Benchmark{"submit", "submitting 10^12 items, beside 10", huge_submit},
    Benchmark{"accept", "separate jobs from many connections, beside one", accepted_jobs},
    Benchmark{"backlog", "submit, cancel and list with 100,000 jobs waiting", waiting_jobs},
    Benchmark{"idle", "the memory and CPU of idle members", idle_members},
    Benchmark{"failover", "from kill -9 of the leader to a new submit", failover},
    Benchmark{"pause", "from SIGSTOP of a member to its item running elsewhere", paused_members},
    Benchmark{"tracing", "10,000 x /bin/true with --trace, beside without", tracing_cost},
    Benchmark{"watchers", "a job with ten watchers on mesh web, beside none", watchers_cost},
    Benchmark{"gap", "a caller's longest wait while a service moves, beside no move", move_gaps},
    Benchmark{"view", "moving a view of 256 MiB, beside a plain TLS stream", view_rate},
    Benchmark{"calls", "calls in sequence across members, beside TLS round trips", call_rate},
    Benchmark{"replay", "heat.so logged and saved every 2 s, beside --no-replay", replay_cost},
    Benchmark{"recovery", "from kill -9 of a rank's member to its next step", rank_recovery},
    Benchmark{"blob", "2 GiB from member to member, beside a plain TLS copy", blob_rate},
    Benchmark{"scheduler", "100,000 waiting jobs on 1,000 members, beside 10,000", scheduler_rate},
    Benchmark{"thousand", "1,000 simulated members, and their leader's load", thousand_members},
    Benchmark{"uneven", "uneven items on uneven simulated members, beside a bound", uneven_items},
    Benchmark{"growth", "ten times the items, jobs or services", tenfold_work},
    Benchmark{"history", "commands and restarts after ten times the history", tenfold_history},
};

/// Unlike a benchmark, a soak fails when a row does not hold.
int run_soak(Duration length, std::uint32_t seed) {
  try {
    const Rows rows = soak(length, seed);
    fmt::print("\n{}\n{}.\n", table_of(rows), hardware());
    return std::ranges::all_of(rows, &Row::holds) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "soak failed: {}\n", error.what());
    return 1;
  }
}

int measure(const std::vector<std::string>& chosen, int repeats, const std::string& plot_path) {
  Rows rows;
  int code = 0;
  for (const Benchmark& benchmark : benchmarks) {
    if (!chosen.empty() && std::count(chosen.begin(), chosen.end(), benchmark.name) == 0) continue;
    fmt::print(stderr, "{}: {}\n", benchmark.name, benchmark.summary);
    try {
      for (Row& row : benchmark.measure(repeats)) rows.push_back(std::move(row));
    } catch (const std::exception& error) {
      fmt::print(stderr, "{} failed: {}\n", benchmark.name, error.what());
      code = 1;
    }
  }
  fmt::print("\n{}\nMedians of {} repeats, with default durability and TLS.\n{}.\n", table_of(rows),
             repeats, hardware());
  for (const Row& row : rows) {
    if (row.plot.empty() || plot_path.empty()) continue;
    if (std::ofstream(plot_path) << row.plot << std::flush) continue;
    fmt::print(stderr, "cannot write {}\n", plot_path);
    code = 1;
  }
  return code;
}

}  // namespace
}  // namespace mesh::bench

int main(int argc, char** argv) {
  std::vector<std::string> names;
  std::string footer = "Benchmarks:\n";
  for (const auto& benchmark : mesh::bench::benchmarks) {
    names.emplace_back(benchmark.name);
    footer += fmt::format("  {:12}{}\n", benchmark.name, benchmark.summary);
  }
  footer += "\nExample:\n  tools/bench/run --repeats 9 true-one spin";

  CLI::App app{
      "Measures mesh beside its baselines. The exit code is 1 if a job's outcome was wrong;\n"
      "a missed target shows in the table alone."};
  std::vector<std::string> chosen;
  int repeats = 5;
  app.add_option("benchmark", chosen, "Which to run (default: all)")->check(CLI::IsMember(names));
  app.add_option("-r,--repeats", repeats, "Samples for each figure (default: 5)")
      ->check(CLI::Range(1, 1000));
  std::string plot_path;
  app.add_option("--plot", plot_path, "Where `curve` writes its plot, as an SVG");
  int soak_seconds = 1200;
  std::uint32_t seed = 0;
  CLI::App* soak = app.add_subcommand(
      "soak", "Work under random kills, which fails if anything is lost or leaks");
  soak->add_option("--seconds", soak_seconds, "Its length (default: 1200)")
      ->check(CLI::Range(30, 86'400));
  soak->add_option("--seed", seed, "Chooses the kills and the moves (default: 0)");
  app.footer(footer);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (soak->parsed()) return mesh::bench::run_soak(std::chrono::seconds{soak_seconds}, seed);
  return mesh::bench::measure(chosen, repeats, plot_path);
}
