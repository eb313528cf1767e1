// How many empty Python calls mesh.Executor maps in a second, beside ProcessPoolExecutor.
#include <fmt/core.h>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

constexpr std::uint64_t mapped_calls = 100000;

double map_rate(Fleet& fleet, const std::string& executor) {
  test::Launch launch = fleet.client({});
  launch.env.push_back("MESH_PROGRAM=" + launch.argv.front());
  launch.env.emplace_back("PYTHONPATH=" MESH_SOURCE "/sdk/python");
  const std::string script = MESH_SOURCE "/tools/bench/empty_calls.py";
  launch.argv = {"/usr/bin/python3",  "-B", script, executor, std::to_string(mapped_calls),
                 std::to_string(cpus)};
  return static_cast<double>(mapped_calls) / std::stod(succeed(launch).out);
}

Row beside_process_pool(Fleet& fleet, int repeats, const std::string& where) {
  constexpr double target = 5;
  const auto on_mesh = [&] {
    const double rate = map_rate(fleet, "mesh");
    verify_counts(fleet, fleet.newest_job(), mapped_calls);
    return rate;
  };
  const std::vector<Samples> rates =
      interleave(repeats, {on_mesh, [&] { return map_rate(fleet, "pool"); }});
  const double ratio = rates[0].median() / rates[1].median();
  return {.work = "Executor.map of 100,000 empty calls, " + where,
          .figure = fmt::format("{:.0f}/s", rates[0].median()),
          .baseline = fmt::format("{:.0f}/s (ProcessPoolExecutor)", rates[1].median()),
          .ratio = fmt::format("{:.2f} x", ratio),
          .target = fmt::format("{:.0f} x", target),
          .holds = ratio >= target,
          .note = fmt::format("mesh {}/s, the pool {}/s", rates[0].range(), rates[1].range())};
}

}  // namespace

Rows python_calls(int repeats) {
  Rows rows;
  {
    Fleet fleet;
    add_lone_member(fleet);
    rows.push_back(beside_process_pool(fleet, repeats, "one member"));
  }
  Fleet fleet;
  add_three_members(fleet);
  rows.push_back(beside_process_pool(fleet, repeats, "three members"));
  return rows;
}

}  // namespace mesh::bench
