// How fast a fleet keeps a native program's results, and gives them back.
#include <fmt/core.h>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct ProgramSettings {
  std::uint64_t result_items = 20'000'000;
  double results_per_second = 2e6;
};
constexpr ProgramSettings program_settings;

Words over(std::uint64_t items, std::string_view program) {
  return {"--array", fmt::format("1-{}", items), "--program", test::example(program)};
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
