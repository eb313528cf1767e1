// How fast a fleet accepts separate jobs, and what 100,000 waiting ones cost its users.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>
#include <stdexcept>

#include "base/units.hpp"
#include "benchmark.hpp"
#include "client/client.hpp"
#include "harness/web.hpp"
#include "schema/jobs.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct AcceptingSettings {
  std::size_t connections = 48;
  std::size_t jobs_per_repeat = 9600;
  /// One connection waits for each commit in turn, so it gets fewer.
  std::size_t lone_jobs_per_repeat = 500;
  std::size_t backlog = 100'800;
  /// With their names, the 3 KiB of a login shell.
  int variables = 50;
  std::size_t value_bytes = 48;
  double target_rate = 2000;
  int commands_per_repeat = 5;
  /// What still feels immediate, and what is bearable for a list of everything.
  Duration usable_command = 100ms;
  Duration usable_list = 10s;
  /// The page's period.
  Duration refresh = 250ms;
};
constexpr AcceptingSettings accepting_settings;

/// Three voters whose CPUs one job keeps, so that all others are ordinary jobs that wait.
class BusyFleet {
 public:
  BusyFleet() {
    add_three_members(fleet);
    const std::string id = fleet.submit({"--endless", "--grace", "0s", "--", "sleep", "1d"});
    fleet.await_job(id, "running");
  }

  /// Returns the rate. Connections go to each member in turn.
  double accept(std::size_t jobs, std::size_t connections) {
    const Words members = fleet.running_members();
    const std::size_t before = ids_.size();
    const double seconds = seconds_of([&] {
      std::vector<std::future<std::vector<JobId>>> clients;
      clients.reserve(connections);
      for (std::size_t client = 0; client < connections; ++client) {
        clients.push_back(std::async(std::launch::async, [&, client] {
          return submit_each(fleet.folder(members[client % members.size()]), jobs / connections);
        }));
      }
      for (auto& client : clients) {
        for (const JobId id : client.get()) ids_.insert(id);
      }
    });
    if (ids_.size() != before + jobs) throw std::runtime_error("two submits got the same id");
    return static_cast<double>(jobs) / seconds;
  }

  /// Returns how long the list took.
  double verify_all_wait() {
    const test::Ended listed = succeed(fleet.client({"jobs", "--active"}));
    const Words lines = test::lines_of(listed.out);
    const auto waiting = std::count_if(lines.begin(), lines.end(), [](const std::string& line) {
      return line.find(" pending ") != std::string::npos;
    });
    if (std::cmp_equal(waiting, ids_.size())) return to_seconds(listed.took);
    throw std::runtime_error(fmt::format("{} jobs wait, and not {}", waiting, ids_.size()));
  }

  Fleet fleet;

 private:
  std::vector<JobId> submit_each(const std::string& folder, std::size_t count) const {
    cli::Console console(STDOUT_FILENO, STDERR_FILENO);
    cli::Client client({.folder = {folder}}, console);
    msg::JobSpec spec{.segments = {{1, 1, 1}},
                      .cwd = fleet.scratch().path(),
                      .env = {"PATH=/usr/bin:/bin"},
                      .forget_after_ms = to_ms(30 * 24h),
                      .cpus_unsaid = true};
    for (int index = 1; index < accepting_settings.variables; ++index) {
      spec.env.push_back(
          fmt::format("VARIABLE_{}={:x<{}}", index, "", accepting_settings.value_bytes));
    }
    std::vector<JobId> ids;
    while (ids.size() < count) {
      spec.command = {"echo", std::to_string(ids.size())};
      const auto submitted =
          client.ask<msg::Submitted>(msg::SubmitJob{.spec = encode(spec).copy()});
      if (!submitted) throw std::runtime_error(submitted.error().message);
      ids.push_back(submitted->job);
    }
    return ids;
  }

  std::set<JobId> ids_;
};

/// The seconds that `mesh submit` takes, and `mesh cancel` of that job, together.
Samples time_commands(Fleet& fleet, int repeats) {
  Samples seconds;
  for (int count = 0; count < repeats * accepting_settings.commands_per_repeat; ++count) {
    const test::Ended submit = succeed(fleet.client({"submit", "--", "true"}));
    const test::Ended cancel = succeed(fleet.client({"cancel", test::lines_of(submit.out).at(0)}));
    seconds.add(to_seconds(submit.took + cancel.took));
  }
  return seconds;
}

/// The seconds that it takes to read, in turn, all that the page shows of the fleet and its jobs.
Samples time_refreshes(Fleet& fleet, int repeats) {
  const test::Web web(fleet);
  Samples seconds;
  for (int count = 0; count < repeats * accepting_settings.commands_per_repeat; ++count) {
    seconds.add(seconds_of([&] {
      for (const std::string route : {"overview", "members", "jobs", "jobs?state=running",
                                      "jobs?state=pending", "queues", "events"}) {
        web.json("/api/v1/" + route);
      }
    }));
  }
  return seconds;
}

Row rate_row(std::string work, double rate, double baseline, std::string_view baseline_name) {
  return {.work = std::move(work),
          .figure = fmt::format("{:.0f}/s", rate),
          .baseline = fmt::format("{:.0f}/s ({})", baseline, baseline_name),
          .ratio = fmt::format("{:.2f} x", rate / baseline),
          .target = fmt::format("{:.0f}/s", accepting_settings.target_rate),
          .holds = rate >= accepting_settings.target_rate};
}

}  // namespace

Rows accepted_jobs(int repeats) {
  Samples many;
  Samples lone;
  for (int round = 0; round < repeats; ++round) {
    BusyFleet busy;
    lone.add(busy.accept(accepting_settings.lone_jobs_per_repeat, 1));
    many.add(busy.accept(accepting_settings.jobs_per_repeat, accepting_settings.connections));
    busy.verify_all_wait();
  }
  Row row =
      rate_row(fmt::format("separate jobs from {} connections", accepting_settings.connections),
               many.median(), lone.median(), "one connection");
  row.note = fmt::format("many {}/s, one {}/s", many.range(), lone.range());
  return {row};
}

Rows waiting_jobs(int repeats) {
  BusyFleet busy;
  const double unloaded = time_commands(busy.fleet, repeats).median();
  const double empty_refresh = time_refreshes(busy.fleet, repeats).median();
  const double first =
      busy.accept(accepting_settings.jobs_per_repeat, accepting_settings.connections);
  busy.accept(accepting_settings.backlog - accepting_settings.jobs_per_repeat,
              accepting_settings.connections);
  const double loaded = time_commands(busy.fleet, repeats).median();
  const double refresh = time_refreshes(busy.fleet, repeats).median();
  const double listing = busy.verify_all_wait();
  const std::uint64_t memory = test::rss_bytes(busy.fleet.process(busy.fleet.await_leader()).pid());
  const double last =
      busy.accept(accepting_settings.jobs_per_repeat, accepting_settings.connections);
  return {rate_row("separate jobs, with 100,000 waiting", last, first, "none waiting"),
          {.work = "mesh submit and cancel, with 100,000 waiting",
           .figure = format_duration(from_seconds(loaded)),
           .baseline = format_duration(from_seconds(unloaded)) + " (none waiting)",
           .ratio = fmt::format("{:.2f} x", loaded / unloaded),
           .target = format_duration(accepting_settings.usable_command),
           .holds = loaded <= to_seconds(accepting_settings.usable_command)},
          {.work = "the web page's readings, with 100,000 waiting",
           .figure = format_duration(from_seconds(refresh)),
           .baseline = format_duration(from_seconds(empty_refresh)) + " (none waiting)",
           .ratio = fmt::format("{:.2f} x", refresh / empty_refresh),
           .target = format_duration(accepting_settings.refresh),
           .holds = refresh <= to_seconds(accepting_settings.refresh)},
          {.work = "mesh jobs, with 100,000 waiting",
           .figure = format_duration(from_seconds(listing)),
           .target = format_duration(accepting_settings.usable_list),
           .holds = listing <= to_seconds(accepting_settings.usable_list),
           .note = "the leader's memory is " + format_size(memory)}};
}

}  // namespace mesh::bench
