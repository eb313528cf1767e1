// Cgroup limits, on made-up files, and the real host under an affinity mask.
#include "fleet/host.hpp"

#include <doctest/doctest.h>
#include <sched.h>
#include <sys/stat.h>

#include "support/scratch.hpp"

namespace mesh::test {
namespace {

struct FakeRoot {
  void put(const std::string& path, std::string_view content) const {
    for (std::size_t slash = path.find('/'); slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
      ::mkdir((scratch / path.substr(0, slash)).c_str(), 0700);
    }
    scratch.write(path, content);
  }

  CgroupLimits limits() const { return read_cgroup_limits(scratch.path()); }

  Scratch scratch;
};

TEST_CASE("under cgroups v2 the tightest limit of the group and its ancestors counts") {
  const FakeRoot root;
  root.put("proc/self/cgroup", "0::/lab/mesh\n");
  root.put("proc/self/mountinfo", "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  root.put("cg/lab/mesh/cpu.max", "max 100000\n");
  root.put("cg/lab/mesh/memory.max", "1048576\n");
  root.put("cg/lab/cpu.max", "250000 100000\n");
  root.put("cg/lab/memory.max", "max\n");
  root.put("cg/cpu.max", "800000 100000\n");
  CHECK(root.limits().cpus == 2.5);
  CHECK(root.limits().mem_bytes == 1048576U);
}

TEST_CASE("under cgroups v1 each controller has its own mount, which may start at the container") {
  const FakeRoot root;
  root.put("proc/self/cgroup", "4:memory:/box/7\n3:cpuset:/\n2:cpu,cpuacct:/box/7/inner\n0::/\n");
  root.put("proc/self/mountinfo",
           "31 1 0:27 /box/7 /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
           "32 1 0:28 /box/7 /cg/memory ro - cgroup cgroup rw,memory\n");
  root.put("cg/cpu/cpu.cfs_quota_us", "-1\n");
  root.put("cg/cpu/cpu.cfs_period_us", "100000\n");
  root.put("cg/cpu/inner/cpu.cfs_quota_us", "25000\n");
  root.put("cg/cpu/inner/cpu.cfs_period_us", "50000\n");
  root.put("cg/memory/memory.limit_in_bytes", "4096\n");
  CHECK(root.limits().cpus == 0.5);
  CHECK(root.limits().mem_bytes == 4096U);
}

TEST_CASE("missing and unreadable cgroup files set no limit") {
  const FakeRoot root;
  CHECK(!root.limits().cpus);
  root.put("proc/self/cgroup", "nonsense\n0::/\n");
  root.put("proc/self/mountinfo", "x - cgroup2\n30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  root.put("cg/cpu.max", "100 0");
  root.put("cg/memory.max", "");
  CHECK(!root.limits().cpus);
  CHECK(!root.limits().mem_bytes);
}

TEST_CASE("a host offers the smaller of what it has and what it may use, and at least one CPU") {
  const msg::Host host{.cpus = 8, .mem_bytes = 1000};
  CHECK(within_limits(host, {}) == host);
  CHECK(within_limits(host, {64.0, 5000}) == host);
  CHECK(within_limits(host, {2.5, 10}) == msg::Host{.cpus = 2, .mem_bytes = 10});
  CHECK(within_limits(host, {.cpus = 0.1}).cpus == 1);
}

TEST_CASE("a process that is pinned to one CPU discovers one") {
  cpu_set_t before{};
  REQUIRE(::sched_getaffinity(0, sizeof before, &before) == 0);
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  REQUIRE(::sched_setaffinity(0, sizeof one, &one) == 0);
  const msg::Host host = discover_host();
  REQUIRE(::sched_setaffinity(0, sizeof before, &before) == 0);
  CHECK(host.cpus == 1);
  CHECK(host.numa_nodes >= 1);
  CHECK(host.mem_bytes > 0);
  REQUIRE(host.core_kinds.size() == 1);
  CHECK(host.core_kinds[0].cpus == 1);
  REQUIRE(host.layout.size() == 1);
  CHECK(CPU_ISSET(host.layout[0].number(), &one));
}

TEST_CASE("the layout has each CPU's core and NUMA node, under the kernel's number") {
  std::string nodes;
  SUBCASE("a node for each package") {
    nodes = "pack:2 [numa]";
  }
  SUBCASE("two nodes in one package") {
    nodes = "pack:1 l3:2 [numa]";
  }
  ::setenv("HWLOC_SYNTHETIC", (nodes + " core:2 pu:2(indexes=0,4,1,5,2,6,3,7)").c_str(), 1);
  const msg::Host host = discover_host();
  ::unsetenv("HWLOC_SYNTHETIC");
  const std::vector<msg::Cpu> expected{{0, 0, 0}, {1, 1, 0}, {2, 2, 1}, {3, 3, 1},
                                       {4, 0, 0}, {5, 1, 0}, {6, 2, 1}, {7, 3, 1}};
  CHECK(host.layout == expected);
  CHECK(host.numa_nodes == 2);
}

}  // namespace
}  // namespace mesh::test
