// Fleets that only the simulator can give: a thousand members, and members of very uneven speeds.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "benchmark.hpp"
#include "scenarios/scenario.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

/// A scenario fails if it misses its own target, or any checker objects.
sim::Figures simulate(std::string_view name, int seed, std::optional<std::uint32_t> members = {}) {
  const auto& all = sim::scenarios();
  const auto named =
      std::find_if(all.begin(), all.end(), [&](const auto& one) { return one.name == name; });
  const sim::RunReport report =
      sim::run_scenario({.seed = static_cast<std::uint64_t>(seed),
                         .scenario = &*named,
                         .members = members,
                         .stopwatch = []() -> Duration {
                           return std::chrono::steady_clock::now().time_since_epoch();
                         }});
  if (report.failure) throw std::runtime_error(fmt::format("seed {}: {}", seed, *report.failure));
  return report.figures;
}

}  // namespace

Rows thousand_members(int repeats) {
  constexpr std::uint32_t fewer = 100;
  std::map<std::string, Samples> large;
  std::map<std::string, Samples> small;
  for (int seed = 1; seed <= repeats; ++seed) {
    for (const auto& [name, value] : simulate("large-fleet", seed)) large[name].add(value);
    for (const auto& [name, value] : simulate("large-fleet", seed, fewer)) small[name].add(value);
  }
  const auto row = [&](const std::string& name) {
    const double figure = large.at(name).median();
    const double baseline = small.at(name).median();
    const bool is_share = name.ends_with("busy");
    return Row{.work = "1,000 members: " + name,
               .figure = fmt::format("{:.1f}", figure),
               .baseline = fmt::format("{:.1f} with {}", baseline, fewer),
               .ratio = fmt::format("{:.2f}x", figure / baseline),
               .target = is_share ? "95" : "",
               .holds = !is_share || figure >= 95};
  };
  const std::string work = "whole, leader's us a member and second";
  Rows rows{row("whole, % busy"), row("after the loss, % busy"),
            row("whole, leader's messages a member and second"),
            row("whole, leader's bytes a member and second"), row(work)};
  rows.back().note =
      fmt::format("its actors would fill a core at {:.0f} members", 1e6 / large.at(work).median());
  return rows;
}

Rows uneven_items(int repeats) {
  constexpr int orders = 5;
  Samples over;
  double worst = 0;
  for (int seed = 1; seed <= orders * repeats; ++seed) {
    const double figure = simulate("uneven", seed).at("% over the bound");
    over.add(figure);
    worst = std::max(worst, figure);
  }
  return {{.work = "items 1,000-fold, members 10-fold, the worst seed",
           .figure = fmt::format("+{:.1f}%", worst),
           .baseline = "all work over all speed",
           .ratio = fmt::format("{:.3f}x", 1 + worst / 100),
           .target = "+5%",
           .holds = worst <= 5,
           .note = fmt::format("the median is +{:.1f}%", over.median())}};
}

}  // namespace mesh::bench
