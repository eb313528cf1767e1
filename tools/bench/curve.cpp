// Efficiency against item length, for mesh, xargs and GNU parallel.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "benchmark.hpp"
#include "plain_loops.hpp"
#include "plot.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct CurveSettings {
  /// Of each point, so that all of them take under a minute.
  double job_s = 1.2;
  /// The plain loop of a native program runs one part in this many of the items.
  std::uint64_t plain_parts = 8;
  /// The table gives the shortest items from which this holds.
  double good_efficiency = 0.9;
};
constexpr CurveSettings curve_settings;

/// One way to run items.
struct Contender {
  std::string name;
  std::vector<double> lengths_s;
  /// Roughly what it adds to an item, which only sizes the jobs.
  double overhead_s = 0;
  /// Each takes the number of items and their length, and gives seconds.
  std::function<double(std::uint64_t, double)> job;
  std::function<double(std::uint64_t, double)> ideal;
};

std::string spin_setup(double item_s) {
  return fmt::format("{:.0f}ns", item_s * 1e9);
}

Words spin_command(double item_s) {
  return {test::built("tests/mesh-bench-spin"), fmt::format("{:.0f}", item_s * 1e6)};
}

double ideal_of_commands(std::uint64_t items, double item_s) {
  return static_cast<double>(items) * item_s / cpus;
}

/// spin.so overruns each item by a reading or two of the clock, which is not mesh's doing.
double ideal_of_program(std::uint64_t items, double item_s) {
  const std::uint64_t sample = cpus * (items / curve_settings.plain_parts / cpus + 1);
  return plain_program_seconds("spin", spin_setup(item_s), sample) * static_cast<double>(items) /
         static_cast<double>(sample);
}

double mesh_job_seconds(Fleet& fleet, std::uint64_t items, const Words& work) {
  const Words job = Words{"--array", fmt::format("1-{}", items)} + work;
  std::string id;
  const double seconds = seconds_of([&] { id = submit_and_wait(fleet, job); });
  verify_counts(fleet, id, items);
  return seconds;
}

/// The tool reads one line for each item.
double tool_job_seconds(const Words& tool, std::uint64_t items, double item_s) {
  test::Launch launch{.argv = tool + spin_command(item_s)};
  for (std::uint64_t item = 1; item <= items; ++item) launch.input += fmt::format("{}\n", item);
  const test::Ended ended = succeed(launch);
  if (std::cmp_not_equal(std::ranges::count(ended.out, '.'), items)) {
    throw std::runtime_error(fmt::format("{} did not run {} items", tool.front(), items));
  }
  return to_seconds(ended.took);
}

std::vector<Contender> contenders_on(Fleet& fleet) {
  const std::vector<double> commands_s{1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 1};
  const auto on_tool = [](const Words& tool) {
    return [tool](std::uint64_t items, double item_s) {
      return tool_job_seconds(tool, items, item_s);
    };
  };
  const auto as_program = [&fleet](std::uint64_t items, double item_s) {
    return mesh_job_seconds(fleet, items,
                            {"--program", test::example("spin"), "--setup", spin_setup(item_s)});
  };
  const auto as_commands = [&fleet](std::uint64_t items, double item_s) {
    return mesh_job_seconds(fleet, items, Words{"--"} + spin_command(item_s));
  };
  const std::string width = fmt::format("-P{}", cpus);
  return {{"mesh, program",
           {1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1},
           1e-7,
           as_program,
           ideal_of_program},
          {"mesh, commands", commands_s, 1e-3, as_commands, ideal_of_commands},
          {"xargs", commands_s, 1e-3, on_tool({"xargs", width, "-n1"}), ideal_of_commands},
          {"GNU parallel", commands_s, 8e-3, on_tool({"parallel", width}), ideal_of_commands}};
}

Curve curve_of(const Contender& contender) {
  // A tool's own start would weigh on jobs this short, and says nothing of items.
  const double start_s = std::min({contender.job(1, 0), contender.job(1, 0), contender.job(1, 0)});
  Curve curve{.name = contender.name};
  for (const double item_s : contender.lengths_s) {
    const double rounds = std::round(curve_settings.job_s / (item_s + contender.overhead_s));
    const std::uint64_t items = cpus * static_cast<std::uint64_t>(rounds);
    const double took_s = contender.job(items, item_s) - start_s;
    curve.points.push_back({item_s, contender.ideal(items, item_s) / took_s});
  }
  return curve;
}

Row row_of_curve(const Curve& curve) {
  Row row{.work = "efficiency by item length, " + curve.name, .holds = true};
  const CurvePoint* good_from = nullptr;
  for (const CurvePoint& point : curve.points) {
    row.note += fmt::format("{}{} {:.0f}%", row.note.empty() ? "" : ", ",
                            item_length_text(point.item_s), 100 * point.efficiency);
    if (good_from == nullptr) good_from = &point;
    if (point.efficiency < curve_settings.good_efficiency) good_from = nullptr;
  }
  row.figure =
      fmt::format("{:.0f}% {}", 100 * curve_settings.good_efficiency,
                  good_from == nullptr ? "never" : "from " + item_length_text(good_from->item_s));
  return row;
}

}  // namespace

Rows efficiency_curve(int /*repeats*/) {
  Fleet fleet;
  add_three_members(fleet);
  std::vector<Curve> curves;
  Rows rows;
  for (const Contender& contender : contenders_on(fleet)) {
    rows.push_back(row_of_curve(curves.emplace_back(curve_of(contender))));
  }
  rows.front().plot = plot_of(curves);
  return rows;
}

}  // namespace mesh::bench
