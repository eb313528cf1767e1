// Picks CPUs by NUMA node and by core.
#include "policy/cores.hpp"

#include <algorithm>
#include <tuple>

namespace mesh {
namespace {

/// The threads of a core that are not taken.
struct Core {
  CpuList threads;
  bool shared = false;
};

/// Whole cores go first. Among the others, the one with most threads left shares least.
void take_from(std::vector<Core> cores, std::uint64_t count, CpuList& taken) {
  while (count > 0) {
    const auto cost = [&](const Core& core) {
      const std::uint64_t size = core.threads.size();
      return std::tuple{core.shared, count - std::min(count, size), size};
    };
    const auto best = std::ranges::min_element(cores, {}, cost);
    best->threads.resize(std::min<std::uint64_t>(count, best->threads.size()));
    taken.insert(taken.end(), best->threads.begin(), best->threads.end());
    count -= best->threads.size();
    cores.erase(best);
  }
}

/// A host's name alone would not do: many hosts keep the one that they were installed with.
bool on_one_host(const msg::MemberRecord& one, const msg::MemberRecord& other) {
  const auto place = [](std::string_view address) {
    const bool loopback = address.starts_with("127.") || address.starts_with("[::1]");
    return loopback ? std::string_view{} : address.substr(0, address.rfind(':'));
  };
  return !other.host.empty() && one.host.front().hostname == other.host.front().hostname &&
         place(one.address) == place(other.address);
}

CpuList take_share(const msg::Host& host, Cores& cores) {
  CardShares cards;
  for (std::uint32_t device = 0; device < host.gpus.size(); ++device) cards[device] = whole_card;
  cores.offer(host.layout);
  return *cores.take(std::min<std::uint64_t>(host.cpus, cores.unused()), nodes_near(host, cards));
}

}  // namespace

struct Cores::Node {
  bool far = false;
  std::vector<Core> cores;
  std::uint64_t unused = 0;
  /// Those of them in cores that are not shared.
  std::uint64_t whole = 0;
};

void Cores::offer(const std::vector<msg::Cpu>& layout) {
  places_.clear();
  for (const msg::Cpu& cpu : layout) places_[cpu.number()] = {cpu.core(), cpu.numa_node()};
}

std::uint64_t Cores::unused() const {
  const auto is_offered = [&](std::uint32_t cpu) { return places_.contains(cpu); };
  return places_.size() - static_cast<std::uint64_t>(std::ranges::count_if(taken_, is_offered));
}

std::vector<Cores::Node> Cores::nodes_with_room(const NumaNodes& near) const {
  std::map<std::uint32_t, std::map<std::uint32_t, Core>> cores_by_node;
  for (const auto& [cpu, place] : places_) {
    Core& core = cores_by_node[place.numa_node][place.core];
    if (taken_.contains(cpu)) {
      core.shared = true;
    } else {
      core.threads.push_back(cpu);
    }
  }
  std::vector<Node> nodes;
  for (auto& [number, cores] : cores_by_node) {
    Node node{.far = !near.contains(number)};
    for (auto& [id, core] : cores) {
      node.unused += core.threads.size();
      node.whole += core.shared ? 0 : core.threads.size();
      if (!core.threads.empty()) node.cores.push_back(std::move(core));
    }
    if (node.unused > 0) nodes.push_back(std::move(node));
  }
  return nodes;
}

bool Cores::is_free_in_one_node(const CpuList& cpus) const {
  return std::ranges::all_of(cpus, [&](std::uint32_t cpu) {
    return places_.contains(cpu) && !taken_.contains(cpu) &&
           places_.at(cpu).numa_node == places_.at(cpus.front()).numa_node;
  });
}

std::optional<CpuList> Cores::take(std::uint64_t count, const NumaNodes& near,
                                   const CpuList& before) {
  if (count > unused()) return std::nullopt;
  if (before.size() == count && is_free_in_one_node(before)) {
    taken_.insert(before.begin(), before.end());
    return before;
  }
  CpuList cpus;
  for (std::vector<Node> nodes = nodes_with_room(near); cpus.size() < count;) {
    const std::uint64_t wanted = count - cpus.size();
    // Where no node holds the rest, the largest goes first, so that the item spans few.
    const auto cost = [&](const Node& node) {
      const std::uint64_t lacks = wanted - std::min(wanted, node.unused);
      return std::tuple{lacks > 0, node.far, lacks, node.whole < wanted, node.unused};
    };
    const auto best = std::ranges::min_element(nodes, {}, cost);
    take_from(std::move(best->cores), std::min(wanted, best->unused), cpus);
    nodes.erase(best);
  }
  std::ranges::sort(cpus);
  taken_.insert(cpus.begin(), cpus.end());
  return cpus;
}

void Cores::release(const CpuList& cpus) {
  for (const std::uint32_t cpu : cpus) taken_.erase(cpu);
}

NumaNodes nodes_near(const msg::Host& host, const CardShares& cards) {
  NumaNodes nodes;
  for (const auto& [device, millis] : cards) {
    if (device >= host.gpus.size() || host.gpus[device].numa_node < 0) continue;
    nodes.insert(static_cast<std::uint32_t>(host.gpus[device].numa_node));
  }
  return nodes;
}

std::vector<msg::Cpu> cpus_to_pin(const msg::MemberRecord& self, const msg::FleetView& fleet) {
  if (self.host.empty()) return {};
  Cores cores;
  bool alone = true;
  for (const msg::MemberView& member : fleet.members) {
    const msg::MemberRecord& other = member.record.front();
    if (other.id == self.id || !on_one_host(self, other) || other.host.front().cpus == 0) continue;
    alone = false;
    if (other.id < self.id) take_share(other.host.front(), cores);
  }
  std::vector<msg::Cpu> layout = self.host.front().layout;
  if (alone) return layout;
  const CpuList own = take_share(self.host.front(), cores);
  std::erase_if(
      layout, [&](const msg::Cpu& cpu) { return !std::ranges::binary_search(own, cpu.number()); });
  return layout;
}

}  // namespace mesh
