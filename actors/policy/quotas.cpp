// Finds the counts that a slot draws on, and keeps them.
#include "policy/quotas.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "policy/amounts.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t one_in_millis = 1000;

std::uint64_t amount_in(const std::vector<msg::Amount>& amounts, std::string_view name) {
  const auto found = std::find_if(amounts.begin(), amounts.end(),
                                  [&](const msg::Amount& amount) { return amount.name == name; });
  return found == amounts.end() ? 0 : found->millis;
}

std::uint64_t amount_of(const Needs& needs, std::string_view resource) {
  if (resource == "cpus") return needs.cpus * one_in_millis;
  if (resource == "mem") return needs.mem_bytes;
  if (resource == "gpus") return needs.gpu_millis;
  return resource == "items" ? one_in_millis : amount_in(needs.resources, resource);
}

bool depends_on_member(const msg::Limit& limit) {
  return limit.each_host || !limit.hosts.empty();
}

void add_limit(const msg::Limit& limit, const Tenant& tenant, const Needs& needs, MemberId member,
               Draws& draws) {
  const std::uint64_t amount = amount_of(needs, limit.resource);
  if (amount == 0 || !covers(limit.users, tenant.user) || !covers(limit.queues, tenant.queue) ||
      !covers(limit.projects, tenant.project)) {
    return;
  }
  // Work that is in no project is not one more project.
  if (tenant.project.empty() && (limit.each_project || !limit.projects.empty())) return;
  const Tenant scope{limit.each_user ? tenant.user : "", limit.each_project ? tenant.project : "",
                     limit.each_queue ? tenant.queue : ""};
  draws.push_back({{limit.name, limit.resource, scope, limit.each_host ? member : MemberId::none},
                   amount,
                   limit.most});
}

const msg::Supply* shared_supply(const msg::Policy& policy, std::string_view name) {
  const auto found = std::find_if(
      policy.supplies.begin(), policy.supplies.end(),
      [&](const msg::Supply& supply) { return supply.hosts.empty() && supply.name == name; });
  return found == policy.supplies.end() ? nullptr : &*found;
}

std::uint64_t supply_on(const msg::Policy& policy, std::string_view name,
                        const msg::MemberRecord& member) {
  std::uint64_t millis = member.host.empty() ? 0 : amount_in(member.host.front().resources, name);
  for (const msg::Supply& supply : policy.supplies) {
    if (supply.name == name && names(supply.hosts, member.name)) millis = supply.millis;
  }
  return millis;
}

std::set<std::string> resources_on(const msg::Policy& policy, const msg::MemberRecord& member) {
  std::set<std::string> all;
  for (const msg::Host& host : member.host) {
    for (const msg::Amount& amount : host.resources) {
      if (shared_supply(policy, amount.name) == nullptr) all.insert(amount.name);
    }
  }
  for (const msg::Supply& supply : policy.supplies) {
    if (names(supply.hosts, member.name)) all.insert(supply.name);
  }
  return all;
}

std::string scope_text(const Tenant& tenant, const std::string& host) {
  std::string text;
  const auto add = [&](std::string_view word, const std::string& name) {
    if (!name.empty()) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", word, name);
  };
  add("user", tenant.user);
  add("project", tenant.project);
  add("queue", tenant.queue);
  add("host", host);
  return text;
}

}  // namespace

std::string title_of(const Count& count) {
  if (count.limit.empty()) return "resource " + count.resource;
  if (is_built_in_resource(count.resource)) return "limit " + count.limit;
  return fmt::format("limit {} on {}", count.limit, count.resource);
}

Needs needs_of(const Resources& slot, std::vector<msg::Amount> resources) {
  Needs needs{.cpus = slot.cpus, .mem_bytes = slot.mem_bytes, .resources = std::move(resources)};
  for (const auto& [device, millis] : slot.cards) needs.gpu_millis += millis;
  return needs;
}

Draws fleet_draws(const msg::Policy& policy, const Tenant& tenant, const Needs& needs) {
  Draws draws;
  for (const msg::Limit& limit : policy.limits) {
    if (!depends_on_member(limit)) add_limit(limit, tenant, needs, MemberId::none, draws);
  }
  for (const msg::Amount& amount : needs.resources) {
    const msg::Supply* supply = shared_supply(policy, amount.name);
    if (supply == nullptr || amount.millis == 0) continue;
    draws.push_back({{.resource = amount.name}, amount.millis, supply->millis});
  }
  return draws;
}

Draws member_draws(const msg::Policy& policy, const Tenant& tenant, const Needs& needs,
                   const msg::MemberRecord& member) {
  Draws draws;
  for (const msg::Limit& limit : policy.limits) {
    if (depends_on_member(limit) && covers(limit.hosts, member.name)) {
      add_limit(limit, tenant, needs, member.id, draws);
    }
  }
  for (const msg::Amount& amount : needs.resources) {
    if (amount.millis == 0 || shared_supply(policy, amount.name) != nullptr) continue;
    draws.push_back({{.resource = amount.name, .member = member.id},
                     amount.millis,
                     supply_on(policy, amount.name, member)});
  }
  return draws;
}

Draws draws_of(const msg::Policy& policy, const Tenant& tenant, const Needs& needs,
               const msg::MemberRecord& member) {
  Draws draws = fleet_draws(policy, tenant, needs);
  for (Draw& draw : member_draws(policy, tenant, needs, member)) draws.push_back(std::move(draw));
  return draws;
}

std::string why_never(const Draws& draws) {
  for (const auto& [count, amount, most] : draws) {
    if (amount <= most) continue;
    if (count.limit.empty() && most == 0) return "no " + count.resource;
    return fmt::format("{}: an item needs {}, and the most is {}", title_of(count),
                       format_amount(count.resource, amount), format_amount(count.resource, most));
  }
  return "";
}

void Quotas::recount(const Draws& draws, std::uint64_t from, std::uint64_t to) {
  if (from == to) return;
  for (const Draw& draw : draws) {
    const auto place = used_.try_emplace(draw.count).first;
    invariant(draw.amount * from <= place->second, "no more is released than was counted");
    place->second = place->second - draw.amount * from + draw.amount * to;
    if (place->second == 0) used_.erase(draw.count);
  }
}

std::uint64_t Quotas::used(const Count& count) const {
  const auto found = used_.find(count);
  return found == used_.end() ? 0 : found->second;
}

std::uint64_t Quotas::room(const Draw& draw) const {
  return (draw.most - std::min(draw.most, used(draw.count))) / draw.amount;
}

std::uint64_t Quotas::room(const Draws& draws) const {
  std::uint64_t least = UINT64_MAX;
  for (const Draw& draw : draws) least = std::min(least, room(draw));
  return least;
}

bool Quotas::overdrawn(const Draws& draws) const {
  return std::any_of(draws.begin(), draws.end(),
                     [&](const Draw& draw) { return used(draw.count) > draw.most; });
}

const Draw* Quotas::obstacle(const Draws& draws) const {
  const auto found =
      std::find_if(draws.begin(), draws.end(), [&](const Draw& draw) { return room(draw) == 0; });
  return found == draws.end() ? nullptr : &*found;
}

std::string Quotas::use_of(const Draw& draw) const {
  const std::string& resource = draw.count.resource;
  return fmt::format("{}: {} of {} in use", title_of(draw.count),
                     format_amount(resource, used(draw.count)), format_amount(resource, draw.most));
}

std::string Quotas::why_full(const Draw& draw) const {
  if (draw.amount > draw.most) return why_never({draw});
  if (used(draw.count) >= draw.most) return use_of(draw);
  return fmt::format("{}, and an item needs {}", use_of(draw),
                     format_amount(draw.count.resource, draw.amount));
}

std::vector<msg::CountView> Quotas::views(
    const msg::Policy& policy, const std::vector<const msg::MemberRecord*>& members) const {
  std::map<MemberId, std::string> hosts;
  for (const msg::MemberRecord* member : members) hosts[member->id] = member->name;
  std::vector<msg::CountView> all;
  const auto add = [&](const Count& count, std::uint64_t most) {
    all.push_back({.name = count.limit.empty() ? count.resource : count.limit,
                   .is_limit = !count.limit.empty(),
                   .scope = scope_text(count.tenant, hosts[count.member]),
                   .resource = count.resource,
                   .used = used(count),
                   .most = most});
  };
  for (const msg::Limit& limit : policy.limits) {
    const Count first{limit.name, limit.resource};
    if (!limit.each_user && !limit.each_project && !limit.each_queue && !limit.each_host) {
      add(first, limit.most);
      continue;
    }
    for (auto next = counts().lower_bound(first); next != used_.end(); ++next) {
      if (next->first.limit != limit.name || next->first.resource != limit.resource) break;
      add(next->first, limit.most);
    }
  }
  for (const msg::Supply& supply : policy.supplies) {
    if (supply.hosts.empty()) add({.resource = supply.name}, supply.millis);
  }
  for (const msg::MemberRecord* member : members) {
    for (const std::string& name : resources_on(policy, *member)) {
      add({.resource = name, .member = member->id}, supply_on(policy, name, *member));
    }
  }
  return all;
}

std::string format_amount(std::string_view resource, std::uint64_t amount) {
  if (resource == "mem") return format_size(amount);
  std::string text = fmt::format("{}.{:03}", amount / one_in_millis, amount % one_in_millis);
  while (text.back() == '0') text.pop_back();
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace mesh
