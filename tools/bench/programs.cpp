// What a fleet adds to the cost of a native program's items.
#include <fmt/core.h>

#include <thread>

#include "benchmark.hpp"
#include "harness/local_program.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct ProgramSettings {
  /// Two and a half seconds on two cores, so that a job's start and end count but do not rule.
  std::uint64_t spin_items = 500'000;
  const char* spin_time = "10us";
  double spin_efficiency = 0.9;
  std::uint64_t result_items = 20'000'000;
  double results_per_second = 2e6;
};
constexpr ProgramSettings program_settings;

Words over(std::uint64_t items, std::string_view program) {
  return {"--array", fmt::format("1-{}", items), "--program", test::example(program)};
}

/// The same library and the same calls as in a worker, with the items split evenly beforehand.
double plain_spin_seconds() {
  const auto part = [](std::uint64_t first, const test::LocalProgram& program) {
    std::vector<std::int64_t> values(program_settings.spin_items / cpus);
    program.run(first, values);
  };
  const test::LocalProgram one(test::example("spin"), program_settings.spin_time);
  const test::LocalProgram other(test::example("spin"), program_settings.spin_time);
  static_assert(cpus == 2);
  return seconds_of([&] {
    const std::jthread beside([&] { part(1, one); });
    part(1 + program_settings.spin_items / cpus, other);
  });
}

/// SplitMix64, which scramble.so must give.
std::int64_t scrambled(std::uint64_t item) {
  std::uint64_t value = item + 0x9e3779b97f4a7c15U;
  value ^= value >> 30U;
  value *= 0xbf58476d1ce4e5b9U;
  value ^= value >> 27U;
  value *= 0x94d049bb133111ebU;
  return static_cast<std::int64_t>(value ^ (value >> 31U));
}

}  // namespace

Rows spin_efficiency(int repeats) {
  Fleet fleet;
  add_three_members(fleet);
  const auto on_fleet = [&] {
    const Words job =
        over(program_settings.spin_items, "spin") + Words{"--setup", program_settings.spin_time};
    std::string id;
    const double seconds = seconds_of([&] { id = submit_and_wait(fleet, job); });
    verify_counts(fleet, id, program_settings.spin_items);
    read_back(fleet, id, program_settings.spin_items, [](std::uint64_t /*item*/) { return 0; });
    return seconds;
  };
  const std::vector<Samples> seconds = interleave(repeats, {on_fleet, plain_spin_seconds});

  const auto items = static_cast<double>(program_settings.spin_items);
  const double efficiency = seconds[1].median() / seconds[0].median();
  return {{.work = "spin.so, 10 us items, three members",
           .figure = fmt::format("{:.0f}/s", items / seconds[0].median()),
           .baseline = fmt::format("{:.0f}/s (two threads)", items / seconds[1].median()),
           .ratio = fmt::format("{:.1f}%", 100 * efficiency),
           .target = fmt::format("{:.0f}%", 100 * program_settings.spin_efficiency),
           .holds = efficiency >= program_settings.spin_efficiency,
           .note = fmt::format("{} items, mesh {} s, two threads {} s", program_settings.spin_items,
                               seconds[0].range(), seconds[1].range())}};
}

Rows kept_results(int repeats) {
  Samples keeping;
  Samples reading;
  Samples both;
  for (int round = 0; round < repeats; ++round) {
    // A new fleet each time, so that no round pays for the half gigabyte of the one before.
    Fleet fleet;
    add_three_members(fleet);
    std::string id;
    const double kept = seconds_of(
        [&] { id = submit_and_wait(fleet, over(program_settings.result_items, "scramble")); });
    verify_counts(fleet, id, program_settings.result_items);
    const double read =
        seconds_of([&] { read_back(fleet, id, program_settings.result_items, scrambled); });
    keeping.add(kept);
    reading.add(read);
    both.add(kept + read);
  }

  const double millions = static_cast<double>(program_settings.result_items) / 1e6;
  const double rate = static_cast<double>(program_settings.result_items) / both.median();
  return {{.work = "20 M results, kept and read back, three members",
           .figure = fmt::format("{:.2f} M/s", rate / 1e6),
           .target = fmt::format("{} M/s", program_settings.results_per_second / 1e6),
           .holds = rate >= program_settings.results_per_second,
           .note = fmt::format("{} s in all; keeping alone {:.2f} M/s, reading as CSV and checking "
                               "alone {:.2f} M/s",
                               both.range(), millions / keeping.median(),
                               millions / reading.median())}};
}

}  // namespace mesh::bench
