// Checks each change to the policy, and keeps the present version in one row.
#include "policy/policy_book.hpp"

#include <algorithm>

#include "base/state_walk.hpp"
#include "blobs/blob_book.hpp"
#include "policy/flaws.hpp"
#include "policy/rules.hpp"

namespace mesh {
namespace {

/// A later supply overrides an earlier one, so a member's own goes last unless it counts already.
void set_supply(std::vector<msg::Supply>& supplies, msg::Supply wanted) {
  const auto is_same = [&](const msg::Supply& one) {
    return one.name == wanted.name && one.hosts == wanted.hosts;
  };
  const auto counts = std::find_if(supplies.rbegin(), supplies.rend(), [&](const msg::Supply& one) {
    return is_same(one) ||
           (one.name == wanted.name && !wanted.hosts.empty() && names(one.hosts, wanted.hosts[0]));
  });
  if (counts != supplies.rend() && (is_same(*counts) || counts->millis == wanted.millis)) {
    counts->millis = wanted.millis;
    return;
  }
  std::erase_if(supplies, is_same);
  const auto after = std::find_if(supplies.rbegin(), supplies.rend(),
                                  [&](const msg::Supply& one) { return one.name <= wanted.name; });
  supplies.insert(after.base(), std::move(wanted));
}

}  // namespace

void PolicyBook::clear() {
  policy_ = {};
  watchers_.clear();
}

bool PolicyBook::restore(const msg::Row& row) {
  auto stored = decode<msg::Policy>(row.value);
  if (stored) policy_ = std::move(*stored);
  return stored.has_value();
}

std::optional<Payload> PolicyBook::apply(const Payload& command, Applying& applying) {
  std::optional<Payload> answer;
  dispatch<msg::ApplyPolicy, msg::SetSupply>(
      command, [&](auto&& one) { answer = on(std::forward<decltype(one)>(one), applying); });
  return answer;
}

Payload PolicyBook::on(msg::ApplyPolicy command, Applying& applying) {
  if (command.policy.size() != 1) return bad_input("the command must carry one policy");
  if (command.based_on != policy_.version) {
    return failure(
        "the policy went from version {} to {} meanwhile, so nothing was changed; apply the file "
        "again",
        command.based_on, policy_.version);
  }
  return commit(std::move(command.policy.front()), command.user, applying);
}

Payload PolicyBook::on(const msg::SetSupply& command, Applying& applying) {
  msg::Supply wanted{.name = command.name, .millis = command.millis};
  if (!command.host.empty()) wanted.hosts = {command.host};
  for (const msg::Supply& supply : policy_.supplies) {
    if (supply.name != wanted.name || supply.hosts.empty() == wanted.hosts.empty()) continue;
    return supply.hosts.empty()
               ? bad_input("{} is shared by the fleet; leave out --on", supply.name)
               : bad_input("{} is counted on each host; say which with --on MEMBER", supply.name);
  }
  msg::Policy next = policy_;
  set_supply(next.supplies, std::move(wanted));
  return commit(std::move(next), command.user, applying);
}

Payload PolicyBook::commit(msg::Policy next, const std::string& user, Applying& applying) {
  next.version = policy_.version + 1;
  next.applied_by = user;
  next.applied_ms = applying.wall_ms;
  if (const auto flaws = flaws_of(next); !flaws.empty()) {
    return bad_input("the policy was not changed: {}", flaws.front().message);
  }
  if (same_rules(next, policy_)) return msg::PolicyApplied{.version = policy_.version};
  policy_ = std::move(next);
  applying.put({msg::Space::policy, 0, 0, 0}, policy_);
  std::vector<BlobBook::Claim> claims;
  claims.reserve(policy_.plugins.size());
  for (const msg::PluginRules& plugin : policy_.plugins) {
    claims.push_back({.hash = plugin.hash, .upkeep = msg::Upkeep::voters});
  }
  blobs_.name_only({msg::NamerSort::policy, 0}, claims, applying);
  const Payload news = msg::PolicyNews{.policy = {policy_}};
  for (const auto& [role, watcher] : watchers_) applying.context.answer(watcher, news);
  return msg::PolicyApplied{.version = policy_.version, .changed = true};
}

bool PolicyBook::handle(const Payload& message, const Asker& asker, bool leading,
                        Context& context) {
  if (!leading) watchers_.clear();
  if (message.is<msg::WatchPolicy>()) {
    const MemberId from = asker.address.member;
    if (!leading || (from != MemberId::none && from != context.self().member)) return true;
    enrol(asker);
  } else if (!message.is<msg::PolicyQuery>()) {
    return false;
  }
  context.answer(asker, msg::PolicyNews{.policy = {policy_}});
  return true;
}

bool PolicyBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
