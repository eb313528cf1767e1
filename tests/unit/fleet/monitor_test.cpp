// The kernel's text, and the monitor that reads it from a made-up /proc.
#include "fleet/monitor.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh::test::monitor_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};

constexpr std::string_view two_cpus =
    "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 1 2 4 8 16 32 64 128 1 0\ncpu3 100 0 0 5 0 0 0 0 0 0\nintr 7\n";

std::string stat_of(const std::string& name, int flags = 0) {
  return fmt::format(
      "77 ({}) R 5 77 77 0 -1 {} 0 0 0 0 1 2 30 40 20 0 1 0 999 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 3 "
      "0 0\n",
      name, flags);
}

TEST_CASE("CPU times are summed over the mask, and work leaves out interrupts and steal") {
  const CpuTimes times = parse_cpu_times(two_cpus, {0, 1}).value();
  CHECK(times.cpus == CpuSet{0});
  CHECK(times.total == 255);
  CHECK(times.idle == 24);
  CHECK(times.work == 7);
  CHECK(times.work_everywhere == 107);
  CHECK(parse_cpu_times(two_cpus, {8}).value().cpus == CpuSet{0, 3});
  CHECK(!parse_cpu_times("cpu", {0}));
}

TEST_CASE("a process's name may look like the fields after it") {
  const ProcessTimes process = parse_process_times(stat_of("a) S 1 (b")).value();
  CHECK(process.name == "a) S 1 (b");
  CHECK(process.pid == 77);
  CHECK(process.parent == 5);
  CHECK(process.ticks == 3);
  CHECK(process.reaped_ticks == 70);
  CHECK(process.started == 999);
  CHECK(process.last_cpu == 3);
  CHECK(!process.kernel_thread);
  CHECK(parse_process_times(stat_of("kswapd0", 0x200040)).value().kernel_thread);
  CHECK(!parse_process_times("77 (cut) R 5"));
  CHECK(!parse_process_times("77 )("));
}

TEST_CASE("the real gauges know this process, its CPUs and its memory") {
  const Gauges gauges("");
  CHECK(gauges.processes().value().at(::getpid()).parent == ::getppid());
  CHECK(gauges.cpu_times().value().total > 0);
  CHECK(gauges.free_memory().has_value());
}

struct MadeUpHost {
  void put(const std::string& path, std::string_view content) const {
    for (std::size_t slash = path.find('/'); slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
      ::mkdir((scratch / path.substr(0, slash)).c_str(), 0700);
    }
    scratch.write(path, content);
  }

  Scratch scratch;
};

TEST_CASE_FIXTURE(MadeUpHost, "free memory is the least that the host and any cgroup leave") {
  CHECK(!Gauges(scratch.path()).free_memory());
  put("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:      8 kB\n");
  put("proc/self/cgroup", "4:memory:/\n0::/lab\n");
  put("proc/self/mountinfo",
      "30 1 0:26 / /two rw - cgroup2 cgroup2 rw\n31 1 0:27 / /one rw - cgroup cgroup rw,memory\n");
  put("two/lab/memory.max", "max\n");
  put("one/memory.limit_in_bytes", "9223372036854771712\n");
  const Gauges gauges(scratch.path());
  CHECK(gauges.free_memory() == 8192);
  put("two/memory.max", "5000\n");
  put("two/memory.current", "4000\n");
  put("two/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
  CHECK(gauges.free_memory() == 1300);
  put("one/memory.limit_in_bytes", "1000\n");
  put("one/memory.usage_in_bytes", "1200\n");
  CHECK(gauges.free_memory() == 0);
  put("one/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
  CHECK(gauges.free_memory() == 300);
}

struct Monitored : MadeUpHost {
  explicit Monitored(msg::WhenBusy when_busy = msg::WhenBusy::evict)
      : monitor({scratch.path()}, when_busy, scratch.path()) {
    put("proc/77/stat", stat_of("bash"));
    stage.give(msg::Start{});
  }

  void seconds_of_hog(int count) {
    for (int i = 0; i < count; ++i) {
      put("proc/stat", fmt::format("cpu0 {} 0 0 0 0 0 0 0\n", ticks += 100));
      stage.pass(1s);
    }
  }

  Monitor monitor;
  Stage stage{monitor, remote(ada, Role::monitor)};
  int ticks = 0;
};

TEST_CASE_FIXTURE(Monitored, "a monitor reports to a new leader at once, and then every 2 s") {
  put("proc/pressure/cpu", "some avg10=25.00 avg60=1.00 avg300=0.00 total=1\n");
  stage.pass(10s);
  CHECK(stage.none<msg::Load>());
  stage.give(msg::FleetView{.term = Term{1}, .leader = bob});
  const auto first = stage.take<msg::Load>();
  CHECK(first.to == remote(bob, Role::survey));
  CHECK(first->cpu_pressure == 0.25);
  CHECK(first->mem_pressure == -1);
  CHECK(first->cpu_use == -1);
  CHECK(first->disk_free_bytes > 0);
  CHECK(first->when_busy == msg::WhenBusy::evict);
  stage.pass(200ms);
  CHECK(stage.take_all<msg::Load>().size() == 1);
  stage.give(msg::FleetView{.term = Term{1}, .leader = bob});
  stage.pass(10s);
  CHECK(stage.take_all<msg::Load>().size() == 5);
  stage.give(msg::FleetView{.term = Term{2}, .leader = ada});
  CHECK(stage.take<msg::Load>().to == remote(ada, Role::survey));
}

TEST_CASE_FIXTURE(MadeUpHost, "a monitor reports at once when a card may no longer be given out") {
  std::vector<msg::GpuLoad> cards{{.use = 0.25}, {.use = 0.75}};
  Monitor monitor({scratch.path()}, msg::WhenBusy::ignore, scratch.path(), [&] { return cards; });
  Stage stage{monitor, remote(ada, Role::monitor)};
  stage.give(msg::Start{});
  stage.give(msg::FleetView{.term = Term{1}, .leader = bob});
  stage.pass(200ms);
  CHECK(stage.take_all<msg::Load>().back()->gpu_share == 0.5);
  cards[0].foreign = true;
  stage.pass(800ms);
  CHECK(stage.take<msg::Load>()->gpus.at(0).foreign);
  stage.give(msg::CardFailed{.device = 1, .why = "ECC"});
  CHECK(stage.take<msg::Load>()->gpus.at(1).set_aside == "ECC");
  stage.pass(59s);
  CHECK(stage.take_all<msg::Load>().back()->gpus.at(1).set_aside == "ECC");
  stage.pass(1s);
  CHECK(stage.take<msg::Load>()->gpus.at(1).set_aside.empty());
}

TEST_CASE("a monitor reports that a hog makes its host busy, and under ignore never") {
  Monitored host;
  host.stage.give(msg::FleetView{.leader = bob});
  const auto seconds_until_busy = [](Monitored& one) {
    for (int seconds = 1; seconds < 60; ++seconds) {
      one.seconds_of_hog(1);
      const auto loads = one.stage.take_all<msg::Load>();
      if (!loads.empty() && loads.back()->busy) return seconds;
    }
    return 0;
  };
  CHECK(seconds_until_busy(host) > 0);

  Monitored ignoring(msg::WhenBusy::ignore);
  ignoring.stage.give(msg::FleetView{.leader = bob});
  CHECK(seconds_until_busy(ignoring) == 0);
  ignoring.seconds_of_hog(2);
  const auto last = ignoring.stage.take<msg::Load>();
  CHECK(last->cpu_use == doctest::Approx(1));
  CHECK(last->cpu_foreign == -1);
}

TEST_CASE_FIXTURE(Monitored, "a round trip falls at once, rises slowly, and goes with its peer") {
  stage.give(msg::FleetView{.leader = bob});
  stage.pass(1s);
  const auto reported_after = [&](const std::vector<msg::RoundTrip>& trips) {
    CHECK(!stage.take_all<msg::RoundTripsQuery>().empty());
    stage.give(msg::RoundTrips{.peers = trips});
    stage.pass(2s);
    return stage.take_all<msg::Load>().back()->round_trips;
  };
  CHECK(reported_after({{bob, 900}}).at(0).us() == 900);
  CHECK(reported_after({{bob, 100}}).at(0).us() == 100);
  CHECK(reported_after({{bob, 500}}).at(0).us() == 200);
  CHECK(reported_after({}).empty());
}

}  // namespace mesh::test::monitor_test
