// The CPUs that pinned items get.
#include "policy/cores.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>

namespace mesh {
namespace {

/// Numbered as Linux does: the first threads of all cores, and then the second ones.
std::vector<msg::Cpu> machine(std::uint32_t nodes, std::uint32_t cores, std::uint32_t threads) {
  std::vector<msg::Cpu> layout;
  layout.reserve(std::size_t{nodes} * cores * threads);
  for (std::uint32_t cpu = 0; cpu < nodes * cores * threads; ++cpu) {
    layout.emplace_back(cpu, cpu % (nodes * cores), cpu % (nodes * cores) / cores);
  }
  return layout;
}

Cores cores_of(const std::vector<msg::Cpu>& layout) {
  Cores cores;
  cores.offer(layout);
  return cores;
}

TEST_CASE("an item gets whole cores while there are any, and then the threads that are left") {
  Cores cores = cores_of(machine(1, 3, 2));
  CHECK(cores.take(1) == CpuList{0});
  CHECK(cores.take(2) == CpuList{1, 4});
  CHECK(cores.take(1) == CpuList{2});
  CHECK(cores.take(2) == CpuList{3, 5});
  CHECK(!cores.take(1));
}

TEST_CASE("small items fill one node, so that a wide one still fits the other") {
  Cores cores = cores_of(machine(2, 4, 1));
  CHECK(cores.take(1, {1}) == CpuList{4});
  CHECK(cores.take(2) == CpuList{5, 6});
  CHECK(cores.take(4) == CpuList{0, 1, 2, 3});
}

TEST_CASE("an item leaves the node of its GPU only to stay in one piece") {
  Cores cores = cores_of(machine(2, 4, 1));
  const msg::Host host{.gpus = {{}, {.numa_node = 1}}};
  CHECK(nodes_near(host, {{0, whole_card}}).empty());
  const NumaNodes near = nodes_near(host, {{1, whole_card}});
  CHECK(cores.take(3, near) == CpuList{4, 5, 6});
  CHECK(cores.take(2, near) == CpuList{0, 1});
}

TEST_CASE("an item that fits no node spans as few as it can") {
  Cores cores = cores_of(machine(3, 4, 1));
  cores.take(3);
  CHECK(cores.take(6) == CpuList{4, 5, 6, 7, 8, 9});
}

TEST_CASE("a worker keeps its CPUs from batch to batch, unless another has taken them") {
  Cores cores = cores_of(machine(1, 4, 1));
  CHECK(cores.take(2, {}, {1, 3}) == CpuList{1, 3});
  CHECK(cores.take(2, {}, {2, 3}) == CpuList{0, 2});
}

TEST_CASE("no CPU is given twice, none is withheld, and an item that fits a node stays in one") {
  using Step = std::tuple<std::uint8_t, std::uint8_t, bool>;
  CHECK(rc::check([](std::uint8_t shape, std::uint64_t holes, const std::vector<Step>& steps) {
    std::vector<msg::Cpu> layout = machine(1 + shape % 3U, 1 + shape / 3U % 5, 1 + shape / 15U % 4);
    std::erase_if(layout, [&](auto& cpu) { return (holes >> cpu.number() & 3U) == 3; });
    Cores cores = cores_of(layout);
    std::map<std::uint32_t, std::uint32_t> node_of;
    std::map<std::uint32_t, std::set<std::uint32_t>> free;
    for (const msg::Cpu& cpu : layout) {
      node_of[cpu.number()] = cpu.numa_node();
      free[cpu.numa_node()].insert(cpu.number());
    }
    std::vector<CpuList> held;
    for (const auto& [size, choice, releases] : steps) {
      if (releases && !held.empty()) {
        std::swap(held[choice % held.size()], held.back());
        cores.release(held.back());
        for (const std::uint32_t cpu : held.back()) free[node_of[cpu]].insert(cpu);
        held.pop_back();
      }
      const std::size_t count = 1 + size % 9U;
      const std::uint32_t near = choice % 4U;
      const bool fits_near = free[near].size() >= count;
      const bool fits =
          std::ranges::any_of(free, [&](auto& one) { return one.second.size() >= count; });
      std::size_t unused = 0;
      for (const auto& [node, cpus] : free) unused += cpus.size();
      RC_ASSERT(cores.unused() == unused);

      const auto taken = cores.take(count, {near});
      RC_ASSERT(taken.has_value() == (count <= unused));
      if (!taken) continue;
      NumaNodes nodes;
      for (const std::uint32_t cpu : *taken) {
        RC_ASSERT(free[node_of.at(cpu)].erase(cpu) == 1U);
        nodes.insert(node_of[cpu]);
      }
      RC_ASSERT(taken->size() == count);
      RC_ASSERT((nodes.size() == 1) == fits);
      RC_ASSERT((nodes == NumaNodes{near}) == fits_near);
      held.push_back(*taken);
    }
  }));
}

struct Neighbours {
  void join(std::uint32_t cpus, const std::string& address = "127.0.0.1:7421") {
    const msg::Host host{.hostname = "pi", .cpus = cpus, .layout = machine(2, 2, 1)};
    const MemberId id{static_cast<std::uint32_t>(fleet.members.size() + 1)};
    fleet.members.push_back({.record = {{.id = id, .address = address, .host = {host}}}});
  }

  CpuList of(std::size_t index) const {
    CpuList numbers;
    for (const msg::Cpu& cpu : cpus_to_pin(fleet.members.at(index).record.front(), fleet)) {
      numbers.push_back(cpu.number());
    }
    return numbers;
  }

  msg::FleetView fleet;
};

TEST_CASE_FIXTURE(Neighbours, "members on one host divide its CPUs in the order of joining") {
  join(2);
  CHECK(of(0) == CpuList{0, 1, 2, 3});
  join(8, "127.0.0.1:7422");
  join(1, "127.0.0.2:7421");
  CHECK(of(0) == CpuList{0, 1});
  CHECK(of(1) == CpuList{2, 3});
  CHECK(of(2).empty());
}

TEST_CASE_FIXTURE(Neighbours, "two hosts of one name each keep all their CPUs") {
  join(4, "10.0.0.1:7421");
  join(4, "10.0.0.2:7421");
  CHECK(of(1).size() == 4);
}

}  // namespace
}  // namespace mesh
