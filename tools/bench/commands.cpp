// How many short commands a fleet runs in a second, beside xargs and a bare loop, and with tracing.
#include <fmt/core.h>

#include "benchmark.hpp"
#include "plain_loops.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

constexpr std::uint64_t command_items = 10000;

double rate_of(const test::Launch& launch) {
  return static_cast<double>(command_items) / to_seconds(succeed(launch).took);
}

double rate_on(Fleet& fleet) {
  const double rate = rate_of(
      fleet.client({"run", "--array", fmt::format("1-{}", command_items), "--", "/bin/true"}));
  const std::string id = fleet.newest_job();
  verify_counts(fleet, id, command_items);
  read_back(fleet, id, command_items, [](std::uint64_t /*item*/) { return 0; });
  return rate;
}

double rate_on_new_fleet(const Words& flags) {
  Fleet fleet;
  add_three_members_with(fleet, flags);
  return rate_on(fleet);
}

Row beside_xargs(Fleet& fleet, int repeats, const std::string& where, double target) {
  test::Launch xargs{.argv = {"xargs", fmt::format("-P{}", cpus), "-I@", "/bin/true"}};
  for (std::uint64_t item = 1; item <= command_items; ++item)
    xargs.input += std::to_string(item) + "\n";

  const std::vector<Samples> rates =
      interleave(repeats, {[&] { return rate_on(fleet); }, [&] { return rate_of(xargs); }});

  const double ratio = rates[0].median() / rates[1].median();
  return {.work = "10,000 x /bin/true, " + where,
          .figure = fmt::format("{:.0f}/s", rates[0].median()),
          .baseline = fmt::format("{:.0f}/s (xargs)", rates[1].median()),
          .ratio = fmt::format("{:.2f} x", ratio),
          .target = fmt::format("{:.2f} x", target),
          .holds = ratio >= target,
          .note = fmt::format("mesh {}/s, xargs {}/s", rates[0].range(), rates[1].range())};
}

}  // namespace

Rows commands_on_one(int repeats) {
  Fleet fleet;
  add_lone_member(fleet);
  return {beside_xargs(fleet, repeats, "one member", 1.15)};
}

Rows commands_on_three(int repeats) {
  Fleet fleet;
  add_three_members(fleet);
  return {beside_xargs(fleet, repeats, "three members", 1.0)};
}

Rows commands_beside_floor(int repeats) {
  constexpr double target = 0.9;
  Fleet fleet;
  add_three_members(fleet);
  const auto bare_rate = [] {
    return static_cast<double>(command_items) / plain_spawn_seconds("/bin/true", command_items);
  };
  const std::vector<Samples> rates =
      interleave(repeats, {[&] { return rate_on(fleet); }, bare_rate});

  const double ratio = rates[0].median() / rates[1].median();
  return {{.work = "10,000 x /bin/true, three members, beside the floor",
           .figure = fmt::format("{:.0f}/s", rates[0].median()),
           .baseline = fmt::format("{:.0f}/s (posix_spawn)", rates[1].median()),
           .ratio = fmt::format("{:.1f}%", 100 * ratio),
           .target = fmt::format("{:.0f}%", 100 * target),
           .holds = ratio >= target,
           .note = fmt::format("mesh {}/s, the loop {}/s", rates[0].range(), rates[1].range())}};
}

Rows tracing_cost(int repeats) {
  constexpr double target_percent = 10;
  const std::vector<Samples> rates = interleave(
      repeats,
      {[] { return rate_on_new_fleet({"--trace"}); }, [] { return rate_on_new_fleet({}); }});
  const double percent = 100 * (1 - rates[0].median() / rates[1].median());
  return {
      {.work = "10,000 x /bin/true, three traced members",
       .figure = fmt::format("{:.0f}/s", rates[0].median()),
       .baseline = fmt::format("{:.0f}/s (not traced)", rates[1].median()),
       .ratio = fmt::format("costs {:.1f}%", percent),
       .target = fmt::format("under {}%", target_percent),
       .holds = percent < target_percent,
       .note = fmt::format("traced {}/s, not traced {}/s", rates[0].range(), rates[1].range())}};
}

}  // namespace mesh::bench
