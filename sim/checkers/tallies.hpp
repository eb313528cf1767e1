// Sums slots against a policy in the plainest way, apart from the leader's own counting.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/fleet.hpp"
#include "schema/policy.hpp"
#include "schema/work.hpp"

namespace mesh::sim {

/// Some slots of one job on one member.
struct Slots {
  const msg::JobSpec* spec = nullptr;
  /// Null for one that the leader does not know, where only the whole fleet's limits count.
  const msg::MemberRecord* member = nullptr;
  std::uint64_t count = 0;
  // Of each.
  std::uint64_t cpus = 0;
  std::uint64_t mem_bytes = 0;
  std::uint64_t gpu_millis = 0;
  std::vector<msg::Amount> resources;
};

struct Tally {
  /// Such as "limit small" or "resource licence".
  std::string title;
  std::string resource;
  std::uint64_t used = 0;
  std::uint64_t most = 0;
};

/// By a name that is the same for all that count together. None is 0.
using Tallies = std::map<std::string, Tally>;

void add_slots(const msg::Policy& policy, const Slots& slots, Tallies& tallies);

}  // namespace mesh::sim
