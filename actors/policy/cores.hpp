// Which of a member's CPUs each pinned item gets.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "policy/cards.hpp"

namespace mesh {

/// The kernel's numbers, ascending.
using CpuList = std::vector<std::uint32_t>;
using NumaNodes = std::set<std::uint32_t>;

class Cores {
 public:
  /// What has been taken stays so, whether or not it is still offered.
  void offer(const std::vector<msg::Cpu>& layout);
  std::uint64_t offered() const { return places_.size(); }
  std::uint64_t unused() const;

  /// Nothing only if fewer are unused. In this order, it prefers one NUMA node, a node in `near`,
  /// cores of which no thread is taken, and the node with the least room. `before` is taken again
  /// if it is free and in one node, since caches and memory are warm there.
  std::optional<CpuList> take(std::uint64_t count, const NumaNodes& near = {},
                              const CpuList& before = {});
  void release(const CpuList& cpus);

  MESH_STATE(places_, taken_)

 private:
  struct Place {
    std::uint32_t core = 0;
    std::uint32_t numa_node = 0;

    MESH_STATE(core, numa_node)
  };
  struct Node;

  std::vector<Node> nodes_with_room(const NumaNodes& near) const;
  bool is_free_in_one_node(const CpuList& cpus) const;

  std::map<std::uint32_t, Place> places_;
  std::set<std::uint32_t> taken_;
};

/// The nodes that are nearest to these cards, where that is known.
NumaNodes nodes_near(const msg::Host& host, const CardShares& cards);

/// The CPUs to which a member may pin. Members on one host take theirs in the order in which they
/// joined, each as many as it offers, so that a later one never changes what an earlier one has.
std::vector<msg::Cpu> cpus_to_pin(const msg::MemberRecord& self, const msg::FleetView& fleet);

}  // namespace mesh
