// How fast a fleet keeps a native program's results, and gives them back.
#include <fcntl.h>
#include <fmt/core.h>

#include <future>
#include <stdexcept>

#include "base/files.hpp"
#include "benchmark.hpp"
#include "plain_tls.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct ProgramSettings {
  std::uint64_t result_items = 20'000'000;
  double results_per_second = 2e6;
  double kept_per_second = 10e6;
  /// The floor syncs as seldom as a leader's window to a follower allows.
  std::size_t floor_sync_bytes = 4U << 20U;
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

void write_results_plainly(const std::string& path) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  std::vector<std::int64_t> values(program_settings.floor_sync_bytes / sizeof(std::int64_t));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = scrambled(at);
  for (std::uint64_t left = program_settings.result_items; left > 0;) {
    const std::size_t count = std::min<std::uint64_t>(left, values.size());
    const ByteView bytes{reinterpret_cast<const std::uint8_t*>(values.data()),
                         count * sizeof(std::int64_t)};
    if (!file || !write_all(file->get(), bytes) || ::fdatasync(file->get()) != 0) {
      throw std::runtime_error("cannot write " + path);
    }
    left -= count;
  }
}

/// What no fleet of three can spare: the results cross TLS to the leader and from there to two
/// followers, and each of the three writes and syncs them. Here none waits for another.
double keeping_floor_seconds() {
  const test::Scratch scratch;
  return seconds_of([&] {
    std::vector<std::future<void>> parts;
    for (const char* member : {"a", "b", "c"}) {
      parts.push_back(std::async(std::launch::async, write_results_plainly, scratch / member));
      parts.push_back(std::async(std::launch::async, [] {
        tls_stream_seconds(program_settings.result_items * sizeof(std::int64_t));
      }));
    }
    for (std::future<void>& part : parts) part.get();
  });
}

}  // namespace

Rows keeping_rate(int repeats) {
  const auto on_fleet = [] {
    Fleet fleet;
    add_three_members(fleet);
    std::string id;
    const double seconds = seconds_of(
        [&] { id = submit_and_wait(fleet, over(program_settings.result_items, "scramble")); });
    verify_counts(fleet, id, program_settings.result_items);
    read_back(fleet, id, program_settings.result_items, scrambled);
    return seconds;
  };
  const std::vector<Samples> seconds = interleave(repeats, {on_fleet, keeping_floor_seconds});

  const auto items = static_cast<double>(program_settings.result_items);
  const double rate = items / seconds[0].median();
  return {
      {.work = "20 M results, kept, three members",
       .figure = fmt::format("{:.2f} M/s", rate / 1e6),
       .baseline = fmt::format("{:.2f} M/s (three TLS streams and synced files)",
                               items / seconds[1].median() / 1e6),
       .ratio = fmt::format("{:.2f}", seconds[1].median() / seconds[0].median()),
       .target = fmt::format("{} M/s", program_settings.kept_per_second / 1e6),
       .holds = rate >= program_settings.kept_per_second,
       .note = fmt::format("mesh {} s, the floor {} s", seconds[0].range(), seconds[1].range())}};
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
