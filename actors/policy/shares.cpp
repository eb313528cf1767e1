// Decays use, and weighs each sharer against the others in its queue.
#include "policy/shares.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace mesh {
namespace {

constexpr double one_cpu = 1000;

void take_rules(QueueUse& queue, const msg::QueueRules& rules) {
  queue.priority = rules.priority;
  queue.fair = rules.order == msg::QueueOrder::fair_share;
  queue.preempts = !rules.preempts.empty();
}

}  // namespace

double decay(Duration passed, Duration half_life) {
  return std::exp2(-to_seconds(passed) / to_seconds(half_life));
}

void Shares::set_policy(const msg::Policy& policy) {
  half_life_ = std::max<Duration>(from_ms(policy.half_life_ms), 1ms);
  gpu_cost_ = policy.gpu_cost;
  for (QueueUse& queue : queues_) take_rules(queue, rules_of(policy, queue.name));
  for (Sharer& sharer : sharers_) {
    sharer.weight = weight_of(rules_of(policy, queues_[sharer.queue].name), sharer.name);
  }
  weigh();
}

std::size_t Shares::queue_named(const msg::Policy& policy, const std::string& name) {
  const auto found = std::find_if(queues_.begin(), queues_.end(),
                                  [&](const QueueUse& queue) { return queue.name == name; });
  if (found != queues_.end()) return static_cast<std::size_t>(found - queues_.begin());
  take_rules(queues_.emplace_back(QueueUse{.name = name}), rules_of(policy, name));
  return queues_.size() - 1;
}

Shares::Id Shares::sharer_of(const msg::Policy& policy, const Tenant& tenant) {
  const msg::QueueRules& rules = rules_of(policy, tenant.queue);
  const std::string& name = rules.share_by == msg::ShareBy::project ? tenant.project : tenant.user;
  const std::size_t queue = queue_named(policy, tenant.queue);
  const auto [place, is_new] = ids_.try_emplace({queue, name}, sharers_.size());
  if (is_new) sharers_.push_back({.queue = queue, .name = name, .weight = weight_of(rules, name)});
  return place->second;
}

void Shares::advance(Instant now) {
  if (now - booked_ < share_settings.resolution) return;
  const Duration passed = now - std::exchange(booked_, now);
  const double recent_kept = decay(passed, share_settings.recent_half_life);
  const double past_kept = decay(passed, half_life_);
  const double lifetime_s = to_seconds(half_life_) / std::numbers::ln2;
  const double weighed_s = -std::expm1(-to_seconds(passed) / lifetime_s) * lifetime_s;
  for (QueueUse& queue : queues_) {
    queue.recent = std::lerp(static_cast<double>(queue.held), queue.recent, recent_kept);
  }
  for (Sharer& sharer : sharers_) {
    const auto held = static_cast<double>(sharer.held);
    sharer.recent = std::lerp(held, sharer.recent, recent_kept);
    sharer.past = sharer.past * past_kept + held * weighed_s;
  }
  weigh();
}

void Shares::weigh() {
  std::vector<double> past(queues_.size());
  std::vector<double> weights(queues_.size());
  for (const Sharer& sharer : sharers_) {
    if (sharer.jobs == 0) continue;
    past[sharer.queue] += sharer.past;
    weights[sharer.queue] += sharer.weight;
  }
  const double most = share_settings.most_leverage;
  for (Sharer& sharer : sharers_) {
    sharer.leverage = 1;
    if (sharer.jobs == 0 || !queues_[sharer.queue].fair || past[sharer.queue] <= 0) continue;
    const double over = sharer.past / past[sharer.queue] * weights[sharer.queue] / sharer.weight;
    sharer.leverage = 1 / std::clamp(std::pow(over, share_settings.steepness), 1 / most, most);
  }
}

void Shares::add_past(Id sharer, double cpu_s, double gpu_s) {
  sharers_[sharer].past += (cpu_s + gpu_s * gpu_cost_) * one_cpu;
}

std::uint64_t Shares::cost_of(const Needs& needs) const {
  const double cost =
      static_cast<double>(needs.cpus) * one_cpu + static_cast<double>(needs.gpu_millis) * gpu_cost_;
  return std::max<std::uint64_t>(static_cast<std::uint64_t>(cost), 1);
}

void Shares::hold(Id sharer, std::uint64_t from, std::uint64_t to) {
  Sharer& own = sharers_[sharer];
  own.held = own.held - from + to;
  queues_[own.queue].held = queues_[own.queue].held - from + to;
}

bool Shares::take_turns(Id one, Id other) const {
  if (sharers_[one].queue == sharers_[other].queue) return queue_of(one).fair;
  return queue_of(one).priority == queue_of(other).priority;
}

std::uint64_t Shares::slots_to_pass(Id sharer, Id later, std::uint64_t cost) const {
  if (!take_turns(sharer, later)) return UINT64_MAX;
  const Sharer& own = sharers_[sharer];
  const Standing ours = standing(sharer);
  const Standing theirs = standing(later);
  const double lead = own.queue == sharers_[later].queue
                          ? (theirs.own_use - ours.own_use) * own.weight * own.leverage
                          : theirs.queue_use - ours.queue_use;
  return static_cast<std::uint64_t>(std::clamp(lead / static_cast<double>(cost), 0.0, 0x1p40)) + 1;
}

}  // namespace mesh
