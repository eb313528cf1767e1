// The simulated policies hold no patterns, so names are simply compared.
#include "checkers/tallies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "policy/amounts.hpp"

namespace mesh::sim {
namespace {

bool allows(const std::vector<std::string>& list, const std::string& name) {
  return list.empty() || std::count(list.begin(), list.end(), name) > 0;
}

std::uint64_t amount_in(const Slots& slots, const std::string& resource) {
  std::map<std::string, std::uint64_t> amounts{{"cpus", slots.cpus * 1000},
                                               {"mem", slots.mem_bytes},
                                               {"gpus", slots.gpu_millis},
                                               {"items", 1000}};
  for (const msg::Amount& amount : slots.resources) amounts[amount.name] = amount.millis;
  return amounts[resource] * slots.count;
}

void add(Tallies& tallies, const std::string& scope, Tally more) {
  if (more.used == 0) return;
  Tally& tally = tallies[fmt::format("{} ({}{})", more.title, more.resource, scope)];
  more.used += tally.used;
  tally = std::move(more);
}

void add_limit(const msg::Limit& limit, const Slots& slots, Tallies& tallies) {
  const msg::JobSpec& spec = *slots.spec;
  if (slots.member == nullptr && (limit.each_host || !limit.hosts.empty())) return;
  const std::string host = slots.member == nullptr ? "" : slots.member->name;
  if (!allows(limit.users, spec.user) || !allows(limit.projects, spec.project) ||
      !allows(limit.queues, spec.queue) || !allows(limit.hosts, host) ||
      (limit.each_project && spec.project.empty())) {
    return;
  }
  std::string scope;
  if (limit.each_user) scope += " of " + spec.user;
  if (limit.each_project) scope += " for " + spec.project;
  if (limit.each_queue) scope += " in " + spec.queue;
  if (limit.each_host) scope += " on " + host;
  std::string title = "limit " + limit.name;
  if (!is_built_in_resource(limit.resource)) title += " on " + limit.resource;
  add(tallies, scope, {title, limit.resource, amount_in(slots, limit.resource), limit.most});
}

}  // namespace

void add_slots(const msg::Policy& policy, const Slots& slots, Tallies& tallies) {
  for (const msg::Limit& limit : policy.limits) add_limit(limit, slots, tallies);
  if (slots.member == nullptr) return;
  for (const msg::Amount& amount : slots.resources) {
    Tally tally{"resource " + amount.name, amount.name, amount.millis * slots.count};
    std::string scope = " on " + slots.member->name;
    for (const msg::Supply& supply : policy.supplies) {
      if (supply.name != amount.name || !allows(supply.hosts, slots.member->name)) continue;
      tally.most = supply.millis;
      if (supply.hosts.empty()) scope.clear();
    }
    add(tallies, scope, tally);
  }
}

}  // namespace mesh::sim
