// Commands and programs on the CPUs of their batches, as the kernel sees it.
#include <fmt/core.h>
#include <sched.h>

#include <filesystem>

#include "bench.hpp"

namespace mesh::test {
namespace {

std::vector<std::uint32_t> cpus_of(pid_t thread) {
  cpu_set_t mask{};
  REQUIRE(::sched_getaffinity(thread, sizeof mask, &mask) == 0);
  std::vector<std::uint32_t> cpus;
  for (std::uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

TEST_CASE_FIXTURE(WorkerBench, "a command runs on the CPUs of its batch, and is told which") {
  spec.shell = "echo $MESH_CPUS $(taskset -cp $$ | cut -d: -f2)";
  spawn_ready();
  std::uint64_t batch = 0;
  for (const std::uint32_t cpu : {cpus_of(0).back(), cpus_of(0).front()}) {
    ++batch;
    tell(msg::WorkerAssign{.batch = batch, .range = only(batch), .attempt = 2, .cpus = {cpu}});
    CHECK(await_end(batch).output(batch) == fmt::format("{0} {0}\n", cpu));
  }
}

TEST_CASE_FIXTURE(WorkerBench, "an item that is not pinned inherits no MESH_CPUS") {
  spec.shell = "echo ${MESH_CPUS-none}";
  spec.env.emplace_back("MESH_CPUS=0");
  CHECK(run(1).output(0) == "none\n");
}

TEST_CASE_FIXTURE(WorkerBench, "a program is pinned with the threads that its setup started") {
  use_antic("threads", 1);
  spawn_ready();
  const std::vector<std::uint32_t> cpus{cpus_of(0).back()};
  tell(msg::WorkerAssign{.batch = 1, .range = only(0), .attempt = 2, .cpus = cpus});
  const std::string tasks = fmt::format("/proc/{}/task", await_pids(1).front());
  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator(tasks)) {
    CHECK(cpus_of(std::stoi(task.path().filename())) == cpus);
    ++threads;
  }
  CHECK(threads >= 2);
  folder.write("gate", "");
  CHECK(await_end(1).output(0) == std::to_string(cpus.front()));
}

TEST_CASE_FIXTURE(WorkerBench, "a CPU that the kernel does not grant is the member's reason") {
  spec.shell = "true";
  spawn_ready();
  const std::vector<std::uint32_t> cpus{cpus_of(0).front(), 8000};
  tell(msg::WorkerAssign{.batch = 1, .range = only(0), .attempt = 2, .cpus = cpus});
  CHECK(mentions(await<msg::WorkerRefused>().why, "cannot pin to CPUs"));
}

}  // namespace
}  // namespace mesh::test
