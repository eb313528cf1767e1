// What ten times the history costs a member's commands, and its restart.
#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "base/units.hpp"
#include "tenfold.hpp"

namespace mesh::bench {
namespace {

struct HistorySettings {
  /// The small sizes.
  std::size_t results = 2'000'000;
  std::size_t jobs = 2000;
  std::array<std::size_t, 2> blobs{500, 5000};
  /// A restart that does not grow, but for the noise between runs.
  double flat = 1.25;
};
constexpr HistorySettings history_settings;

/// A fleet of one member, and how much it has been through.
struct Past {
  std::string member;
  std::size_t scale = 1;
  std::vector<JobId> jobs;
};

/// Two fleets side by side, of which the second is given ten times the history.
class TwoPasts {
 public:
  TwoPasts() {
    for (const Past& past : pasts) {
      fleet.start(past.member, fleet.member_launch(past.member, {"--cpus", std::to_string(cpus)}));
    }
  }

  /// From kill -9 until the member has run a new job.
  Row restart_row(int repeats, const std::string& history) {
    Row row = compare(repeats, "a restart with " + history, history_settings.flat, [&](auto& name) {
      fleet.kill(name);
      return seconds_of([&] {
        fleet.resume(name);
        run_job(name);
      });
    });
    row.note += fmt::format("; memory {}, a tenth {}", memory_of(pasts[1]), memory_of(pasts[0]));
    return row;
  }

  Row command_row(int repeats, const std::string& history) {
    return compare(repeats, "mesh run and mesh jobs with " + history, tenfold, [&](auto& name) {
      return seconds_of([&] {
        run_job(name);
        succeed(fleet.client({"jobs"}, name));
      });
    });
  }

  Fleet fleet;
  std::array<Past, 2> pasts{Past{"young", 1}, Past{"old", tenfold}};
  std::vector<std::string> trial_job{"run", "--", "echo", "ran"};
  std::string trial_output = "ran\n";

 private:
  Row compare(int repeats, std::string work, double most,
              const std::function<double(const std::string& member)>& trial) {
    const std::vector<Samples> seconds = interleave(
        repeats, {[&] { return trial(pasts[0].member); }, [&] { return trial(pasts[1].member); }});
    return tenfold_row(std::move(work), seconds[0], seconds[1], most);
  }

  void run_job(const std::string& member) {
    if (fleet.output(trial_job, member) != trial_output) {
      throw std::runtime_error("a job gave the wrong output");
    }
  }

  std::string memory_of(const Past& past) {
    return format_size(test::rss_bytes(fleet.process(past.member).pid()));
  }
};

Row restart_with_results(int repeats) {
  TwoPasts two;
  for (const Past& past : two.pasts) {
    const std::string id =
        two.fleet.submit({"--array", fmt::format("1-{}", past.scale * history_settings.results),
                          "--program", test::example("scramble")},
                         past.member);
    succeed(two.fleet.client({"wait", id}, past.member));
  }
  Row row = two.restart_row(repeats, fmt::format("{} results", tenfold * history_settings.results));
  for (const Past& past : two.pasts) {
    if (std::cmp_not_equal(two.fleet.json({"job", "1"}, past.member)["done"].number(),
                           past.scale * history_settings.results)) {
      throw std::runtime_error("a restart lost results");
    }
  }
  return row;
}

/// Each item's output is large, and unlike any other.
Row restart_with_blobs(int repeats, std::size_t fewer) {
  TwoPasts two;
  // A program is a blob, so its job needs the book of blobs and the member's quota.
  two.trial_job = {"run", "--array", "27", "--program", test::example("collatz")};
  two.trial_output = "27\t111\n";
  for (const Past& past : two.pasts) {
    const std::size_t count = past.scale * fewer;
    const std::string id = two.fleet.submit(
        {"--array", fmt::format("1-{}", count), "--", "printf", "%20000s", "{}"}, past.member);
    succeed(two.fleet.client({"wait", id}, past.member));
    if (std::cmp_not_equal(two.fleet.json({"job", id}, past.member)["blobs"].number(), count)) {
      throw std::runtime_error("the outputs are not a blob each");
    }
  }
  return two.restart_row(repeats, fmt::format("{} blobs", tenfold * fewer));
}

}  // namespace

Rows tenfold_history(int repeats) {
  Rows rows{restart_with_results(repeats)};
  for (const std::size_t fewer : history_settings.blobs) {
    rows.push_back(restart_with_blobs(repeats, fewer));
  }
  TwoPasts two;
  for (Past& past : two.pasts) {
    past.jobs = submit_jobs(two.fleet, past.member, past.scale * history_settings.jobs, true);
    cancel_jobs(two.fleet, past.member, past.jobs);
  }
  const std::size_t most = two.pasts[1].jobs.size();
  rows.push_back(two.command_row(repeats, fmt::format("{} ended jobs", most)));
  rows.push_back(two.restart_row(repeats, fmt::format("{} ended jobs", most)));
  for (const Past& past : two.pasts) {
    if (jobs_in_state(two.fleet, past.member, "cancelled") != past.jobs.size()) {
      throw std::runtime_error("a restart lost jobs");
    }
    forget_jobs(two.fleet, past.member, past.jobs);
  }
  rows.push_back(two.restart_row(repeats, fmt::format("{} forgotten jobs", most)));
  return rows;
}

}  // namespace mesh::bench
