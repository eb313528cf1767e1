// How fast the leader decides, with a large fleet and a long queue.
#include <fmt/core.h>

#include <algorithm>

#include "benchmark.hpp"
#include "paper_fleet.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct SchedulerBench {
  std::uint64_t waiting = 100'000;
  std::uint64_t ends = 20'000;
  /// What arrives in half a millisecond at the rate of the target.
  std::uint64_t ends_per_pass = 10;
  double decisions_per_s = 20'000;
  double longest_step_ms = 50;
};
constexpr SchedulerBench scheduler_settings;

struct Costs {
  Samples decisions_per_s;
  /// With a pass after each end.
  Samples singly_per_s;
  /// Of the whole run, from taking the jobs in.
  Samples seconds;
  Duration longest_step{};
  std::string longest_mail;
};

double decision_rate(PaperFleet& fleet, std::uint64_t ends_per_pass) {
  const Duration spent = fleet.spent();
  const std::uint64_t grants = fleet.grants();
  for (std::uint64_t count = 0; count < scheduler_settings.ends; count += ends_per_pass)
    fleet.turn_over(ends_per_pass);
  return static_cast<double>(fleet.grants() - grants) / to_seconds(fleet.spent() - spent);
}

void measure(std::uint64_t waiting, Costs& costs) {
  PaperFleet fleet(waiting + paper_settings.members * paper_settings.cpus);
  costs.decisions_per_s.add(decision_rate(fleet, scheduler_settings.ends_per_pass));
  costs.singly_per_s.add(decision_rate(fleet, 1));
  fleet.ask_questions();
  fleet.verify();
  costs.seconds.add(to_seconds(fleet.spent()));
  if (fleet.longest_step() <= costs.longest_step) return;
  costs.longest_step = fleet.longest_step();
  costs.longest_mail = fleet.longest_mail();
}

}  // namespace

Rows scheduler_rate(int repeats) {
  Costs many;
  Costs few;
  for (int count = 0; count < repeats; ++count) {
    measure(scheduler_settings.waiting, many);
    measure(scheduler_settings.waiting / 10, few);
  }
  const double rate = many.decisions_per_s.median();
  const double longest_ms = to_seconds(many.longest_step) * 1e3;
  const double growth = many.seconds.median() / few.seconds.median();
  return {{.work = "decisions, 100,000 waiting jobs, 1,000 members",
           .figure = fmt::format("{:.0f}/s", rate),
           .baseline = fmt::format("{:.0f}/s with 10,000", few.decisions_per_s.median()),
           .ratio = fmt::format("{:.2f}x", rate / few.decisions_per_s.median()),
           .target = fmt::format("{:.0f}/s", scheduler_settings.decisions_per_s),
           .holds = rate >= scheduler_settings.decisions_per_s,
           .note = fmt::format("from {} a second; {:.0f} with a pass after each end",
                               many.decisions_per_s.range(), many.singly_per_s.median())},
          {.work = "the dispatcher's longest step",
           .figure = fmt::format("{:.1f} ms", longest_ms),
           .baseline = fmt::format("{:.1f} ms with 10,000", to_seconds(few.longest_step) * 1e3),
           .ratio =
               fmt::format("{:.2f}x", to_seconds(many.longest_step) / to_seconds(few.longest_step)),
           .target = fmt::format("{:.0f} ms", scheduler_settings.longest_step_ms),
           .holds = longest_ms <= scheduler_settings.longest_step_ms,
           .note = "the longest of all repeats, on " + many.longest_mail},
          {.work = "ten times the waiting jobs",
           .figure = fmt::format("{:.2f} s", many.seconds.median()),
           .baseline = fmt::format("{:.2f} s", few.seconds.median()),
           .ratio = fmt::format("{:.2f}x", growth),
           .target = "at most 10x",
           .holds = growth <= 10,
           .note = "taking the jobs in, filling the fleet, 40,000 ends, and questions"}};
}

}  // namespace mesh::bench
