// Looks things up in the policy: a queue's rules, a weight, and whose work a member may run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/state.hpp"
#include "schema/fleet.hpp"
#include "schema/policy.hpp"
#include "schema/work.hpp"

namespace mesh {

/// The only queue of a policy that names none.
constexpr std::string_view implicit_queue = "default";

/// Whom a piece of work is charged to.
struct Tenant {
  std::string user;
  std::string project;
  std::string queue;

  friend auto operator<=>(const Tenant&, const Tenant&) = default;

  MESH_STATE(user, project, queue)
};

Tenant tenant_of(const msg::JobSpec& spec);

/// Whether a pattern matches the name.
bool names(const std::vector<std::string>& patterns, std::string_view name);

/// The same, where an empty list stands for all.
inline bool covers(const std::vector<std::string>& patterns, std::string_view name) {
  return patterns.empty() || names(patterns, name);
}

/// Null if the policy has none such.
const msg::QueueRules* find_queue(const msg::Policy& policy, std::string_view name);

/// Work in a queue that the policy does not have goes on with no rules.
const msg::QueueRules& rules_of(const msg::Policy& policy, std::string_view queue);

double weight_of(const msg::QueueRules& queue, std::string_view name);

/// Why the member does not run this tenant's work, or nothing. A member whose host is not yet known
/// is judged by its name alone.
std::string why_forbidden(const msg::Policy& policy, const Tenant& tenant,
                          const msg::MemberRecord& member);

}  // namespace mesh
