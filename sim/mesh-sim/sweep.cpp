// Shares seeds among threads, and adds their reports up in a way that their order cannot change.
#include "sweep.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/units.hpp"
#include "catalog/catalog.hpp"

namespace mesh::sim {
namespace {

/// A broken invariant or a crash ends the process, which must still say how to repeat it.
thread_local std::string last_words;

extern "C" void say_last_words(int signal) {
  [[maybe_unused]] const ssize_t written =
      ::write(STDOUT_FILENO, last_words.data(), last_words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

class Narrator final : public Observer {
 public:
  void on_step(const Step& step) override {
    fmt::print("{:.6f} m{} {} <- m{} {}: {}\n", to_seconds(step.time.time_since_epoch()),
               raw(step.host.id()), name_of(step.self), raw(step.mail.from.member),
               name_of(step.mail.from), to_text(step.mail.payload));
  }
  void on_crash(const Host& host) override {
    fmt::print("m{} {}\n", raw(host.id()), host.power == Power::off ? "loses power" : "has gone");
  }
  void on_item_start(const ItemRun& run) override {
    fmt::print("m{} starts item {} of job {}\n", raw(run.member), run.position, raw(run.job));
  }
  void on_copy_run(const Copy& copy) override {
    fmt::print("m{} runs instance {}\n", raw(copy.member), raw(copy.instance));
  }
};

std::string command_for(const Sweep& sweep, std::uint64_t seed) {
  std::string command = fmt::format("mesh-sim --seed {}", seed);
  if (sweep.run.scenario != &scenarios().front()) {
    command += fmt::format(" --scenario {}", sweep.run.scenario->name);
  }
  if (sweep.run.members) command += fmt::format(" --members {}", *sweep.run.members);
  return sweep.twice ? command + " --twice" : command;
}

RunReport run_seed(const Sweep& sweep, std::uint64_t seed) {
  last_words =
      fmt::format("seed {} crashed\n  repeat it with: {}\n", seed, command_for(sweep, seed));
  Narrator narrator;
  RunOptions options = sweep.run;
  options.seed = seed;
  if (sweep.narrates) options.onlooker = &narrator;
  RunReport report = run_scenario(options);
  if (sweep.twice && !report.failure) {
    const RunReport again = run_scenario(
        {.seed = seed, .scenario = options.scenario, .members = options.members, .reloads = true});
    if (again.hash != report.hash) {
      report.failure = "a second run, with actors saved and loaded, went another way";
    }
  }
  return report;
}

class Totals {
 public:
  void add(const Sweep& sweep, std::uint64_t seed, const RunReport& report) {
    const std::lock_guard lock(mutex_);
    ++(report.failure ? failed_ : passed_);
    hash_ ^= report.hash;
    steps_ += report.steps;
    virtual_time_ += report.virtual_time;
    for (const auto& [probe, count] : report.probes) seeds_by_probe_[probe] += count > 0 ? 1 : 0;
    for (const auto& [name, value] : report.figures) {
      fmt::print("seed {}: {}: {:.2f}\n", seed, name, value);
    }
    if (!report.failure) return;
    fmt::print("seed {} failed at {:.6f}s: {}\n  repeat it with: {}\n", seed,
               to_seconds(report.virtual_time), *report.failure, command_for(sweep, seed));
    std::fflush(stdout);
  }

  bool print(const Sweep& sweep) const {
    bool reached_all = true;
    for (const auto& [probe, seeds] : seeds_by_probe_) {
      const bool missed = seeds == 0 && sweep.needs_every_probe;
      reached_all = reached_all && !missed;
      if (seeds > 0 || missed)
        fmt::print("{:>7}  {}{}\n", seeds, probe, missed ? ": NEVER REACHED" : "");
    }
    fmt::print("{} seeds passed and {} failed, in {} steps and {} of virtual time; hash {:016x}\n",
               passed_, failed_, steps_, format_duration(virtual_time_), hash_);
    return failed_ == 0 && reached_all;
  }

 private:
  std::mutex mutex_;
  std::uint64_t passed_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t hash_ = 0;
  std::uint64_t steps_ = 0;
  Duration virtual_time_{};
  ProbeCounts seeds_by_probe_;
};

}  // namespace

bool run_sweep(const Sweep& sweep) {
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, say_last_words);
  Totals totals;
  std::atomic<std::uint64_t> next_seed = sweep.run.seed;
  std::atomic<bool> stopped = false;
  const auto work = [&] {
    for (auto seed = next_seed++; seed <= sweep.last_seed && !stopped; seed = next_seed++) {
      const RunReport report = run_seed(sweep, seed);
      totals.add(sweep, seed, report);
      if (report.failure && sweep.stops_at_failure) stopped = true;
    }
  };
  std::vector<std::jthread> others;
  for (unsigned count = 1; count < sweep.threads; ++count) others.emplace_back(work);
  work();
  others.clear();
  return totals.print(sweep);
}

}  // namespace mesh::sim
