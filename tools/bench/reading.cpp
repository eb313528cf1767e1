// How fast `mesh results --json` prints, and in how much memory.
#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "base/units.hpp"
#include "benchmark.hpp"
#include "harness/local_program.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct ReadingSettings {
  std::uint64_t few_lines = 1'000'000;
  std::uint64_t many_lines = 10'000'000;
  /// More than a pipe and both ends' buffers hold, so the command still lives when it is measured.
  std::uint64_t lines_after_peak = 50'000;
  double lines_per_second = 2e6;
  /// What counts as "constant" for ten times the lines.
  double same_memory_ratio = 1.25;
};
constexpr ReadingSettings reading_settings;

struct ReadingCost {
  Samples json_rate;
  Samples csv_rate;
  Samples client_bytes;
  Samples member_bytes;
};

/// Removes that text and that number from the front of the line, if they are there.
bool take_json_number(std::string_view& line, std::string_view before, std::int64_t expected) {
  if (!line.starts_with(before)) return false;
  std::int64_t number = 0;
  const auto parsed = std::from_chars(line.begin() + before.size(), line.end(), number);
  line = {parsed.ptr, line.end()};
  return parsed.ec == std::errc{} && number == expected;
}

/// Checks every byte. Returns the command's peak memory.
std::uint64_t read_as_json(Fleet& fleet, const std::string& id,
                           const std::vector<std::int64_t>& values) {
  std::size_t count = 0;
  std::uint64_t peak_bytes = 0;
  read_lines(fleet.client({"results", id, "--json"}), [&](std::string_view line, pid_t writer) {
    std::string_view rest = line;
    if (!take_json_number(rest, R"({"item":)", static_cast<std::int64_t>(count) + 1) ||
        !take_json_number(rest, R"(,"status":"ok","result":)", values.at(count)) ||
        rest != R"(,"member":"a","attempts":1,"why":""})") {
      throw std::runtime_error(fmt::format("line {} is wrong: {}", count + 1, line));
    }
    if (++count + reading_settings.lines_after_peak == values.size()) {
      peak_bytes = test::peak_rss_bytes(writer);
    }
  });
  if (count == values.size() && peak_bytes > 0) return peak_bytes;
  throw std::runtime_error(
      fmt::format("read {} lines of {}, in {} bytes", count, values.size(), peak_bytes));
}

ReadingCost measure_reading(std::uint64_t lines, int repeats) {
  std::vector<std::int64_t> values(lines);
  test::LocalProgram(test::example("scramble"), "").run(1, values);
  Fleet fleet;
  add_lone_member(fleet);
  const std::string id = submit_and_wait(
      fleet, {"--array", fmt::format("1-{}", lines), "--program", test::example("scramble")});
  verify_counts(fleet, id, lines);

  ReadingCost cost;
  const auto rate_of = [&](const auto& work) {
    return static_cast<double>(lines) / seconds_of(work);
  };
  for (int round = 0; round < repeats; ++round) {
    // A new process, so that the member's peak is due to the reading.
    fleet.stop("a");
    fleet.resume("a");
    cost.json_rate.add(rate_of(
        [&] { cost.client_bytes.add(static_cast<double>(read_as_json(fleet, id, values))); }));
    cost.member_bytes.add(static_cast<double>(test::peak_rss_bytes(fleet.process("a").pid())));
    cost.csv_rate.add(rate_of([&] {
      read_back(fleet, id, lines, [&](std::uint64_t item) { return values.at(item - 1); });
    }));
  }
  return cost;
}

Row reading_memory_row(std::string_view whose, const Samples& many, const Samples& few) {
  const double ratio = many.median() / few.median();
  return {.work = fmt::format("mesh results --json, the {}'s peak memory", whose),
          .figure = format_size(static_cast<std::uint64_t>(many.median())),
          .baseline = format_size(static_cast<std::uint64_t>(few.median())) + " (1 M lines)",
          .ratio = fmt::format("{:.2f} x", ratio),
          .target = fmt::format("at most {} x", reading_settings.same_memory_ratio),
          .holds = ratio <= reading_settings.same_memory_ratio};
}

}  // namespace

Rows json_lines(int repeats) {
  const ReadingCost few = measure_reading(reading_settings.few_lines, repeats);
  const ReadingCost many = measure_reading(reading_settings.many_lines, repeats);
  const double rate = many.json_rate.median();
  return {{.work = "mesh results --json, 10 M lines, each checked",
           .figure = fmt::format("{:.2f} M/s", rate / 1e6),
           .baseline = fmt::format("{:.2f} M/s (--csv)", many.csv_rate.median() / 1e6),
           .ratio = fmt::format("{:.2f} x", rate / many.csv_rate.median()),
           .target = fmt::format("{} M/s", reading_settings.lines_per_second / 1e6),
           .holds = rate >= reading_settings.lines_per_second,
           .note = fmt::format("JSON {} M/s, CSV {} M/s", many.json_rate.range(1e-6),
                               many.csv_rate.range(1e-6))},
          reading_memory_row("client", many.client_bytes, few.client_bytes),
          reading_memory_row("member", many.member_bytes, few.member_bytes)};
}

}  // namespace mesh::bench
