// What a fleet adds to the cost of rendering a picture: payloads, their copies, and the assembly.
#include <fmt/core.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "benchmark.hpp"
#include "harness/local_program.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct RenderSettings {
  /// Two passes over the default picture: some ten seconds on two cores.
  std::uint64_t items = 900;
  double efficiency = 0.95;
};
constexpr RenderSettings render_settings;

/// Tiles differ in cost, so each thread takes the next one. Their pixels are thrown away.
double plain_render_seconds(std::vector<std::int64_t>& checksums) {
  std::atomic<std::uint64_t> taken = 0;
  const auto part = [&](const test::LocalProgram& program) {
    for (std::uint64_t index = taken++; index < render_settings.items; index = taken++) {
      program.run(index + 1, {&checksums[index], 1});
    }
  };
  const test::LocalProgram one(test::example("render"), "");
  const test::LocalProgram other(test::example("render"), "");
  static_assert(cpus == 2);
  return seconds_of([&] {
    const std::jthread beside([&] { part(one); });
    part(other);
  });
}

}  // namespace

Rows render_efficiency(int repeats) {
  Fleet fleet;
  add_three_members(fleet);
  std::vector<std::int64_t> checksums(render_settings.items);
  const auto on_fleet = [&] {
    const Words run{"run",         "--program", test::example("render"),
                    "--mode",      "collect",   "--image",
                    "picture.png", "--array",   fmt::format("1-{}", render_settings.items)};
    const double seconds = seconds_of([&] { succeed(fleet.client(run)); });
    if (!std::filesystem::remove(fleet.scratch() / "picture.png")) {
      throw std::runtime_error("mesh run ended with no picture");
    }
    const std::string id = fleet.newest_job();
    verify_counts(fleet, id, render_settings.items);
    read_back(fleet, id, render_settings.items,
              [&](std::uint64_t item) { return checksums[item - 1]; });
    return seconds;
  };
  const std::vector<Samples> seconds =
      interleave(repeats, {[&] { return plain_render_seconds(checksums); }, on_fleet});

  const auto items = static_cast<double>(render_settings.items);
  const double efficiency = seconds[0].median() / seconds[1].median();
  return {{.work = "render.so with --image, three members",
           .figure = fmt::format("{:.1f}/s", items / seconds[1].median()),
           .baseline = fmt::format("{:.1f}/s (two threads)", items / seconds[0].median()),
           .ratio = fmt::format("{:.1f}%", 100 * efficiency),
           .target = fmt::format("{:.0f}%", 100 * render_settings.efficiency),
           .holds = efficiency >= render_settings.efficiency,
           .note = fmt::format("{} tiles, mesh {} s, two threads {} s", render_settings.items,
                               seconds[1].range(), seconds[0].range())}};
}

}  // namespace mesh::bench
