// Whose work is whose, and when a host is busy, on a made-up host that ticks 100 times a second.
#include "fleet/cpu_meter.hpp"

#include <doctest/doctest.h>

namespace mesh::test::cpu_meter_test {

constexpr std::int64_t shell = 10;
constexpr std::int64_t member = 20;
constexpr std::int64_t worker = 21;
constexpr std::int64_t hog = 30;

class Desktop {
 public:
  /// The member may run on the first `cpus` CPUs.
  explicit Desktop(std::int64_t cpus) {
    for (std::int64_t cpu = 0; cpu < cpus; ++cpu) times_.cpus.insert(cpu);
    start(shell, 1, "bash");
    start(member, shell, "renamed");
    start(worker, member, "item");
    start(hog, shell, "cc1plus");
    second();
  }

  void start(std::int64_t pid, std::int64_t parent, const std::string& name) {
    processes[pid] = {.pid = pid, .parent = parent, .name = name, .started = ++starts_};
  }

  void reap(std::int64_t pid) {
    const ProcessTimes gone = processes.extract(pid).mapped();
    processes.at(gone.parent).reaped_ticks += gone.ticks + gone.reaped_ticks;
  }

  /// A process that is not in the table is one that cannot be seen.
  void run(std::int64_t pid, std::int64_t ticks, std::int64_t cpu = 0) {
    if (processes.contains(pid)) {
      processes[pid].ticks += ticks;
      processes[pid].last_cpu = cpu;
    }
    times_.work_everywhere += ticks;
    if (!times_.cpus.contains(cpu)) return;
    times_.work += ticks;
    times_.idle -= ticks;
  }

  void steal(std::int64_t ticks) { times_.idle -= ticks; }

  void second() {
    times_.total += 100 * std::ssize(times_.cpus);
    times_.idle += 100 * std::ssize(times_.cpus);
    meter.sample(now_ += 1s, times_);
  }

  /// Says whether it was busy after any of them.
  bool seconds(
      int count, const std::function<void()>& each = [] {}) {
    bool ever = false;
    for (int i = 0; i < count; ++i) {
      each();
      second();
      ever = ever || meter.busy();
    }
    return ever;
  }

  Processes processes;
  int walks = 0;
  CpuMeter meter{member, [this] {
                   ++walks;
                   return std::optional{processes};
                 }};

 private:
  CpuTimes times_;
  Instant now_;
  std::int64_t starts_ = 0;
};

TEST_CASE("one hog makes a host of any size busy in five seconds, until it has been quiet for 30") {
  for (const std::int64_t cpus : {1, 2, 16}) {
    Desktop host(cpus);
    CHECK(!host.seconds(4, [&] { host.run(hog, 100); }));
    CHECK(host.seconds(1, [&] { host.run(hog, 100); }));
    CHECK(host.meter.foreign().value() == doctest::Approx(1.0 / static_cast<double>(cpus)));
    host.seconds(20);
    host.seconds(2, [&] { host.run(hog, 100); });
    host.seconds(7);
    CHECK(host.meter.busy());
    host.seconds(1);
    CHECK(!host.meter.busy());
  }
}

TEST_CASE("bursts are not the owner, however many cores they take") {
  Desktop host(16);
  for (int burst = 0; burst < 10; ++burst) {
    CHECK(!host.seconds(4, [&] { host.run(worker, 800); }));
    CHECK(!host.seconds(3, [&] { host.run(hog, 1600); }));
  }
}

TEST_CASE("a hog is noticed when items leave it a third of a core") {
  for (const std::int64_t cpus : {1, 8}) {
    Desktop host(cpus);
    CHECK(host.seconds(5, [&] {
      host.run(hog, 33);
      host.run(worker, 100 * cpus - 33);
    }));
  }
}

TEST_CASE("an idle host is not walked, and stolen time is use but not the owner's") {
  Desktop host(2);
  CHECK(!host.meter.use());
  CHECK(!host.seconds(20, [&] {
    host.run(hog, 4);
    host.steal(96);
  }));
  CHECK(host.walks == 0);
  CHECK(host.meter.use().value() == doctest::Approx(0.5));
}

TEST_CASE("use is smoothed, and a meter with no walk never says whose it is") {
  CpuMeter meter(member, {});
  meter.sample(Instant{1s}, {.cpus = {0}});
  meter.sample(Instant{2s}, {.cpus = {0}, .total = 100, .idle = 100});
  meter.sample(Instant{3s}, {.cpus = {0}, .total = 200, .idle = 100, .work = 100});
  CHECK(meter.use().value() == doctest::Approx(0.283).epsilon(0.01));
  CHECK(!meter.foreign());
}

TEST_CASE("other members, the command line, the kernel and reaped items are mesh's own") {
  Desktop host(4);
  host.start(2, 0, "kworker/0:1");
  host.processes[2].kernel_thread = true;
  host.start(40, 1, "mesh-node");
  host.start(41, 40, "python");
  host.start(50, shell, "mesh");
  CHECK(!host.seconds(20, [&] {
    for (const std::int64_t pid : {2, 41, 50}) host.run(pid, 80);
    host.start(60, worker, "true");
    host.run(60, 80);
    host.reap(60);
  }));
  CHECK(host.meter.foreign() == 0.0);
}

TEST_CASE("items that end do not hide a hog behind the time of their whole lives") {
  Desktop host(2);
  host.start(60, worker, "sh");
  host.start(61, 60, "sort");
  CHECK(host.seconds(5, [&] {
    host.run(61, 10);
    host.reap(61);
    host.reap(60);
    host.start(60, worker, "sh");
    host.start(61, 60, "sort");
    host.run(61, 140);
    host.run(hog, 50);
  }));
  CHECK(host.meter.foreign().value() == doctest::Approx(0.25));
}

TEST_CASE("foreign processes count though they are hidden, or too brief to be seen") {
  Desktop hidden(2);
  CHECK(hidden.seconds(5, [&] { hidden.run(999, 100); }));
  Desktop brief(2);
  CHECK(brief.seconds(5, [&] {
    brief.start(60, shell, "cc");
    brief.run(60, 100);
    brief.reap(60);
  }));
}

TEST_CASE("work on other CPUs neither makes a pinned member busy nor hides its hog") {
  Desktop host(1);
  host.start(40, 1, "mesh-node");
  CHECK(!host.seconds(10, [&] {
    host.run(worker, 100);
    host.run(hog, 100, 1);
    host.run(999, 100, 2);
  }));
  CHECK(!host.seconds(10, [&] {
    host.run(40, 90, 0);
    host.run(40, 100, 1);
    host.run(hog, 100, 2);
  }));
  CHECK(host.seconds(5, [&] {
    host.run(40, 300, 1);
    host.run(hog, 100);
  }));
}

}  // namespace mesh::test::cpu_meter_test
