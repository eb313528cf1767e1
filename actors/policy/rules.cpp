// Matches names with the policy's lists.
#include "policy/rules.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "policy/select_values.hpp"

namespace mesh {
namespace {

/// Only the register is believed. A worker chooses its name when it joins, so it could choose one
/// that a pattern matches.
bool is_trusted_with(const msg::Policy& policy, const std::string& user,
                     const msg::MemberRecord& worker) {
  const auto hosts_user = [&](const msg::Guests& guests) {
    return std::find(guests.hosts.begin(), guests.hosts.end(), worker.name) != guests.hosts.end() &&
           covers(guests.users, user);
  };
  return worker.invited_by == user ||
         std::any_of(policy.guests.begin(), policy.guests.end(), hosts_user);
}

}  // namespace

Tenant tenant_of(const msg::JobSpec& spec) {
  return {spec.user, spec.project, spec.queue.empty() ? std::string{implicit_queue} : spec.queue};
}

bool names(const std::vector<std::string>& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return selection::matches_pattern(name, pattern);
  });
}

const msg::QueueRules* find_queue(const msg::Policy& policy, std::string_view name) {
  const auto found = std::find_if(policy.queues.begin(), policy.queues.end(),
                                  [&](const msg::QueueRules& queue) { return queue.name == name; });
  return found == policy.queues.end() ? nullptr : &*found;
}

const msg::QueueRules& rules_of(const msg::Policy& policy, std::string_view queue) {
  static const msg::QueueRules none;
  const msg::QueueRules* rules = find_queue(policy, queue);
  return rules == nullptr ? none : *rules;
}

double weight_of(const msg::QueueRules& queue, std::string_view name) {
  const auto found = std::find_if(queue.weights.begin(), queue.weights.end(),
                                  [&](const msg::Weight& one) { return names(one.names, name); });
  return found == queue.weights.end() ? 1 : found->weight;
}

std::string why_forbidden(const msg::Policy& policy, const Tenant& tenant,
                          const msg::MemberRecord& member) {
  if (!covers(rules_of(policy, tenant.queue).hosts, member.name)) {
    return fmt::format("not a host of the queue {}", tenant.queue);
  }
  if (member.worker && !is_trusted_with(policy, tenant.user, member)) {
    return fmt::format(
        "is a worker for {}, and no guests entry for {} has its exact name among its hosts",
        member.invited_by.empty() ? "no named user" : member.invited_by, tenant.user);
  }
  if (member.host.empty()) return "";
  const msg::Host& host = member.host.front();
  if (host.as_root) {
    return host.no_root_work && tenant.user == "root" ? "refuses root's work" : "";
  }
  const auto hosts_user = [&](const msg::Guests& guests) {
    return covers(guests.hosts, member.name) && covers(guests.users, tenant.user);
  };
  if (member.worker || host.user == tenant.user ||
      std::any_of(policy.guests.begin(), policy.guests.end(), hosts_user)) {
    return "";
  }
  return fmt::format("runs as {}, and the policy does not list {} as its guest", host.user,
                     tenant.user);
}

}  // namespace mesh
