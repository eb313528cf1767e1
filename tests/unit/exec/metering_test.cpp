// What workers measure, and how they keep to --mem by watching.
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "bench.hpp"
#include "exec/family.hpp"
#include "runner_bench.hpp"

namespace mesh::test::metering_test {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;

/// Holds so many MiB until it is killed.
std::string holding(int size) {
  return fmt::format("dd if=/dev/zero bs={}M count=1 2> /dev/null | sleep 999", size);
}

/// Until the shell has had a tenth of a second of CPU.
const std::string computing =
    "until read -r _ _ _ _ _ _ _ _ _ _ _ _ _ u s _ < /proc/$$/stat; [ $((u + s)) -ge 10 ]; "
    "do :; done";

struct Metered : WorkerBench {
  void use_hog(const std::string& habit, std::int64_t victim) {
    use_program(MESH_TEST_PROGRAMS "/hog.so");
    spec.setup = habit;
    spec.op = victim;
  }

  void await_use(std::uint64_t least_cpu_us, std::uint64_t least_peak_bytes = 1) {
    while (cpu_us < least_cpu_us || peak_bytes < least_peak_bytes) {
      const auto use = await<msg::WorkerUse>();
      cpu_us += use.cpu_us;
      peak_bytes = use.peak_rss_bytes;
    }
  }

  std::uint64_t cpu_us = 0;
  std::uint64_t peak_bytes = 0;
};

TEST_CASE_FIXTURE(Metered, "a command over its --mem fails, keeps its output, and the next runs") {
  spec.mem_bytes = 48 * mib;
  spec.shell = "echo began; [ {} != 2 ] || " + holding(96);
  const Heard& heard = run(3);
  CHECK(heard.values == std::vector<std::int64_t>{0, 137, 0});
  CHECK(heard.notes.at(1).out_of_memory);
  CHECK(heard.notes.at(1).why == "out of memory: it needed more than its --mem of 48MiB");
  CHECK(heard.output(1) == "began\n");
  CHECK(!heard.notes.at(2).failed);
  CHECK(is_empty(heard.lost));
  await_use(0, 48 * mib);
}

TEST_CASE_FIXTURE(Metered, "items in a row that run out of memory do not wear a worker out") {
  spec.mem_bytes = 8 * mib;
  spec.shell = holding(16);
  const Heard& heard = run(6);
  for (std::uint64_t item = 0; item < 6; ++item) CHECK(heard.notes.at(item).out_of_memory);
}

TEST_CASE_FIXTURE(Metered, "the processes of an item count together, orphans too") {
  spec.mem_bytes = 48 * mib;
  spec.shell = fmt::format("(setsid sh -c '{0}' &); ({0}) & {0}", holding(20));
  CHECK(run(1).notes.at(0).out_of_memory);
}

TEST_CASE_FIXTURE(Metered, "pages that an item's processes share count once") {
  spec.mem_bytes = 160 * mib;
  use_hog("sharing", 1);
  const Heard& heard = run(2);
  CHECK(heard.notes.empty());
  CHECK(heard.values == std::vector<std::int64_t>{1, 2});
}

TEST_CASE_FIXTURE(Metered, "a program's item over its --mem fails, and the others go on") {
  spec.mem_bytes = 64 * mib;
  use_hog("greedy", 3);
  const Heard& heard = run(5);
  CHECK(heard.values == std::vector<std::int64_t>{1, 2, 0, 4, 5});
  REQUIRE(heard.notes.size() == 1);
  CHECK(heard.notes.at(2).out_of_memory);
  CHECK(mentions(heard.notes.at(2).why, "--mem of 64MiB"));
}

TEST_CASE_FIXTURE(Metered, "a program whose setup passes its --mem is refused") {
  spec.mem_bytes = 64 * mib;
  use_hog("greedy setup", 0);
  const msg::WorkerRefused refused = refusal();
  CHECK(refused.refusal == msg::Refusal::unusable);
  CHECK(mentions(refused.why, "out of memory"));
}

TEST_CASE_FIXTURE(Metered, "the use of items that have ended is told once") {
  SUBCASE("a command") {
    spec.shell = "[ {} != 2 ] || " + computing;
  }
  SUBCASE("a program") {
    use_hog("computing", 2);
  }
  run(3);
  await_use(90'000);
  CHECK(cpu_us < 190'000);
}

TEST_CASE_FIXTURE(Metered, "the use of an item is told while it runs") {
  SUBCASE("a command") {
    spec.shell = computing + "; sleep 999";
  }
  SUBCASE("a program") {
    use_hog("computing and staying", 1);
  }
  spawn_ready();
  assign(1, {0, 1});
  await_use(80'000);
  retire();
}

TEST_CASE_FIXTURE(Metered, "the use of an item that is aborted is told") {
  spec.shell = computing + "; echo $$ > pids; sleep 999";
  spawn_ready();
  assign(1, {0, 1});
  await_pids(1);
  tell(msg::WorkerAbort{.batch = 1});
  CHECK(await_end(1).done.empty());
  await_use(90'000);
}

TEST_CASE_FIXTURE(Metered, "the peak of an item is that of its processes together") {
  spec.shell = fmt::format("({0}) & {0}", holding(30));
  spawn_ready();
  assign(1, {0, 1});
  await_use(0, 60 * mib);
  CHECK(peak_bytes < 80 * mib);
  retire();
}

TEST_CASE_FIXTURE(RunnerBench, "a service's command over its --mem goes down with that reason") {
  work.mem_bytes = 16 * mib;
  work.shell = holding(32);
  load();
  permit();
  tell(msg::RunnerRun{});
  CHECK(await<msg::RunnerDown>().why == "out of memory: it needed more than its --mem of 16MiB");
}

TEST_CASE_FIXTURE(RunnerBench, "a service's program whose view outgrows its --mem crashes") {
  work.mem_bytes = 32 * mib;
  use_program(MESH_TEST_PROGRAMS "/quirks.so");
  launch();
  call("resize 67108864");
  tell(msg::RunnerCall{.call = 100, .bytes = to_bytes(as_bytes("stripe 4096"))});
  const msg::RunnerFailed failed = failure();
  CHECK(failed.trouble == msg::Trouble::crashed);
  CHECK(mentions(failed.why, "out of memory"));
}

TEST_CASE("a family is a child and its child, and no thread, with or without the kernel's lists") {
  const Scratch folder;
  const std::string script = "sleep 999 & echo $! > " + folder / "pids" + "; wait";
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::execl("/bin/sh", "sh", "-c", script.c_str(), nullptr));
  const pid_t grandchild = await_pids_in(folder, 1).front();
  for (const bool listed : {false, Family::kernel_lists_children()}) {
    std::vector<pid_t> found;
    std::thread([&] {
      Family family(child, listed);
      family.look();
      for (const Relative& one : family.look()) found.push_back(one.id);
    }).join();
    CHECK(found == std::vector{child, grandchild});
  }
  ::kill(grandchild, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

}  // namespace mesh::test::metering_test
