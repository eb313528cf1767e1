// What ten times the items, jobs or services cost.
#include <fmt/core.h>

#include <stdexcept>

#include "harness/local_program.hpp"
#include "tenfold.hpp"

namespace mesh::bench {
namespace {

/// The small sizes. Each takes well over the time of one command.
struct GrowthSettings {
  std::size_t items = 500'000;
  std::size_t jobs = 100;
  /// Ten times as many fit on two members.
  std::size_t services = 12;
};
constexpr GrowthSettings growth_settings;

double seconds_for_items(Fleet& fleet, std::size_t items) {
  const Words job{"--array", fmt::format("1-{}", items), "--program", test::example("scramble")};
  std::string id;
  const double seconds = seconds_of([&] { id = submit_and_wait(fleet, job); });
  verify_counts(fleet, id, items);
  std::vector<std::int64_t> expected(items);
  test::LocalProgram(test::example("scramble"), "").run(1, expected);
  read_back(fleet, id, items, [&](std::uint64_t item) { return expected.at(item - 1); });
  fleet.output({"forget", id});
  return seconds;
}

double seconds_for_jobs(Fleet& fleet, std::size_t count) {
  std::vector<JobId> jobs;
  const double seconds = seconds_of([&] {
    jobs = submit_jobs(fleet, "a", count, false);
    Words wait{"wait"};
    for (const JobId job : jobs) wait.push_back(std::to_string(raw(job)));
    succeed(fleet.client(wait));
  });
  if (jobs_in_state(fleet, "a", "done") != count) throw std::runtime_error("a job is not done");
  forget_jobs(fleet, "a", jobs);
  return seconds;
}

double seconds_for_services(Fleet& fleet, std::size_t count) {
  Words names;
  std::string file;
  while (names.size() < count) {
    names.push_back(fmt::format("counter-{}", names.size()));
    file += fmt::format("service.{}.program = \"{}\"\n", names.back(), test::example("counter"));
  }
  fleet.scratch().write("services.toml", file);
  const double seconds = seconds_of([&] { succeed(fleet.client({"apply", "services.toml"})); });
  for (const std::string& name : names) {
    if (fleet.output({"call", name, "add 1"}) != "1\n") {
      throw std::runtime_error(name + " is not a new counter");
    }
    fleet.output({"undeploy", "--purge", name});
  }
  return seconds;
}

Row growth_row(int repeats, std::string_view what, std::size_t small,
               double (*seconds_for)(Fleet&, std::size_t)) {
  Fleet fleet;
  add_three_members(fleet);
  const std::vector<Samples> seconds =
      interleave(repeats, {[&] { return seconds_for(fleet, small); },
                           [&] { return seconds_for(fleet, tenfold * small); }});
  return tenfold_row(fmt::format("{} {}", tenfold * small, what), seconds[0], seconds[1], tenfold);
}

}  // namespace

Rows tenfold_work(int repeats) {
  return {growth_row(repeats, "items, results kept", growth_settings.items, seconds_for_items),
          growth_row(repeats, "separate jobs, run", growth_settings.jobs, seconds_for_jobs),
          growth_row(repeats, "services, started", growth_settings.services, seconds_for_services)};
}

}  // namespace mesh::bench
