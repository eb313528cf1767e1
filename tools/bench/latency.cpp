// How long a user waits for one command, for the very first, and for a submit.
#include <fmt/core.h>

#include <stdexcept>

#include "base/units.hpp"
#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct LatencySettings {
  /// A command takes milliseconds, so each repeat is several.
  int commands_per_repeat = 10;
  double times_faster_than_parallel = 8;
  Duration first_result = 150ms;
  /// What counts as "the same", given the noise between runs.
  double same_time_ratio = 1.25;
  double same_memory_ratio = 1.1;
};
constexpr LatencySettings latency_settings;

struct SubmitCost {
  Samples seconds;
  /// The client's peak and the member's, added.
  Samples bytes;
};

/// On a new member, so that its peak memory is due to these submits. It runs nothing, so that
/// neither figure includes the items' work.
void measure_submits(std::int64_t items, SubmitCost& cost) {
  Fleet fleet;
  fleet.add("a", {"--cpus", "0"});
  const test::Launch submit =
      fleet.client({"submit", "--array", fmt::format("1-{}", items), "--", "true"});
  Samples client_bytes;
  for (int count = 0; count < latency_settings.commands_per_repeat; ++count) {
    const test::Ended ended = succeed(submit);
    cost.seconds.add(to_seconds(ended.took));
    client_bytes.add(static_cast<double>(ended.peak_rss_bytes));
    const test::Json job = fleet.job(test::lines_of(ended.out).at(0));
    if (job["items"].number() != items) throw std::runtime_error("a wrong count: " + job.dump());
  }
  cost.bytes.add(client_bytes.median() +
                 static_cast<double>(test::peak_rss_bytes(fleet.process("a").pid())));
}

std::string milliseconds(const Samples& seconds) {
  return fmt::format("{:.1f} ms", seconds.median() * 1e3);
}

std::string size(const Samples& bytes) {
  return format_size(static_cast<std::uint64_t>(bytes.median()));
}

}  // namespace

Rows run_latency(int repeats) {
  Fleet fleet;
  add_lone_member(fleet);
  const test::Launch parallel{.argv = {"parallel", "true", ":::", "1"},
                              .env = {"PARALLEL_HOME=" + fleet.scratch().path()}};
  const auto with_mesh = [&] {
    const Duration took = succeed(fleet.client({"run", "--", "true"})).took;
    verify_counts(fleet, fleet.newest_job(), 1);
    return to_seconds(took);
  };
  const std::vector<Samples> seconds =
      interleave(repeats * latency_settings.commands_per_repeat,
                 {with_mesh, [&] { return to_seconds(succeed(parallel).took); }});

  const double ratio = seconds[1].median() / seconds[0].median();
  return {{.work = "mesh run -- true",
           .figure = milliseconds(seconds[0]),
           .baseline = milliseconds(seconds[1]) + " (GNU parallel)",
           .ratio = fmt::format("{:.1f} x faster", ratio),
           .target = fmt::format("{} x faster", latency_settings.times_faster_than_parallel),
           .holds = ratio >= latency_settings.times_faster_than_parallel,
           .note = fmt::format("mesh {} ms, parallel {} ms", seconds[0].range(1e3),
                               seconds[1].range(1e3))}};
}

Rows first_result(int repeats) {
  Samples first;
  Samples second;
  for (int round = 0; round < repeats * latency_settings.commands_per_repeat; ++round) {
    Fleet fleet;
    test::Launch run = fleet.client({"run", "--", "echo", "hello"}, "unmade");
    run.env.emplace_back("MESH_AUTOSTART=1");
    for (Samples* seconds : {&first, &second}) {
      const test::Ended ended = succeed(run);
      const bool started = ended.err.find("started a member") != std::string::npos;
      if (ended.out != "hello\n" || started != (seconds == &first)) {
        throw std::runtime_error("not the expected output: " + ended.out + ended.err);
      }
      seconds->add(to_seconds(ended.took));
    }
  }
  return {{.work = "the first result from an empty folder",
           .figure = milliseconds(first),
           .baseline = milliseconds(second) + " (the second)",
           .ratio = fmt::format("{:.1f} x", first.median() / second.median()),
           .target = format_duration(latency_settings.first_result),
           .holds = first.median() <= to_seconds(latency_settings.first_result),
           .note = fmt::format("first {} ms, second {} ms", first.range(1e3), second.range(1e3))}};
}

Rows huge_submit(int repeats) {
  SubmitCost huge;
  SubmitCost ten;
  for (int round = 0; round < repeats; ++round) {
    measure_submits(1'000'000'000'000, huge);
    measure_submits(10, ten);
  }
  const double time_ratio = huge.seconds.median() / ten.seconds.median();
  const double memory_ratio = huge.bytes.median() / ten.bytes.median();
  return {{.work = "submitting 10^12 items, time",
           .figure = milliseconds(huge.seconds),
           .baseline = milliseconds(ten.seconds) + " (10 items)",
           .ratio = fmt::format("{:.2f} x", time_ratio),
           .target = fmt::format("at most {} x", latency_settings.same_time_ratio),
           .holds = time_ratio <= latency_settings.same_time_ratio,
           .note = fmt::format("10^12 items {} ms, 10 items {} ms", huge.seconds.range(1e3),
                               ten.seconds.range(1e3))},
          {.work = "submitting 10^12 items, memory",
           .figure = size(huge.bytes),
           .baseline = size(ten.bytes) + " (10 items)",
           .ratio = fmt::format("{:.2f} x", memory_ratio),
           .target = fmt::format("at most {} x", latency_settings.same_memory_ratio),
           .holds = memory_ratio <= latency_settings.same_memory_ratio,
           .note = "the peak RSS of the client and of the member, added"}};
}

}  // namespace mesh::bench
