// Finds, orders and shows the records of services.
#include "services/table.hpp"

#include <algorithm>
#include <set>

#include "jobs/spec.hpp"
#include "policy/rules.hpp"

namespace mesh {
namespace {

msg::ServiceState state_of(const msg::ServiceRecord& service, bool placed) {
  if (service.wanted != msg::Wanted::running) {
    return placed ? msg::ServiceState::stopping : msg::ServiceState::stopped;
  }
  if (!placed || service.ending == msg::EpochEnd::broken) return msg::ServiceState::pending;
  if (service.move != MoveId::none || service.ending == msg::EpochEnd::planned)
    return msg::ServiceState::moving;
  return service.errand == msg::Errand::deploy ? msg::ServiceState::starting
                                               : msg::ServiceState::running;
}

void add_ranks(const ServiceTable& table, const msg::ServiceRecord& head, msg::ServiceView& view) {
  const msg::LockstepRecord& group = head.lockstep.front();
  msg::LockstepView shown{.epoch = group.epoch,
                          .proposal = group.proposal,
                          .proposal_why = group.proposal_why,
                          .pinned = spec_of(head).pin};
  if (head.ending != msg::EpochEnd::none) view.why = group.why;
  for (const msg::ServiceRecord* rank : table.ranks_of(head)) {
    shown.ranks.push_back({.member = member_of(*rank),
                           .state = state_of(head, !rank->instance.empty()),
                           .homes = rank->homes});
    for (const msg::Checkpoint& checkpoint : rank->checkpoint) {
      shown.checkpoint_steps = shown.ranks.back().steps = checkpoint.steps;
      if (rank != &head) view.view_bytes += static_cast<std::int64_t>(checkpoint.view_bytes);
    }
  }
  view.lockstep = {std::move(shown)};
}

}  // namespace

const msg::ServiceRecord* ServiceTable::find(ServiceId id) const {
  const auto found = services.find(id);
  return found == services.end() ? nullptr : &found->second;
}

const msg::ServiceRecord* ServiceTable::find(std::string_view name) const {
  for (const auto& [id, service] : services) {
    if (name_of(service) == name && !is_follower(service)) return &service;
  }
  return nullptr;
}

std::vector<const msg::ServiceRecord*> ServiceTable::group(std::string_view name) const {
  std::vector<const msg::ServiceRecord*> found;
  if (name.empty()) return found;
  for (const auto& [id, service] : services) {
    if (spec_of(service).group == name && service.wanted == msg::Wanted::running &&
        !is_follower(service)) {
      found.push_back(&service);
    }
  }
  return found;
}

std::vector<const msg::ServiceRecord*> ServiceTable::ranks_of(
    const msg::ServiceRecord& head) const {
  if (head.lockstep.empty()) return {&head};
  std::vector<const msg::ServiceRecord*> ranks;
  for (const ServiceId id : head.lockstep.front().ranks) ranks.push_back(&services.at(id));
  return ranks;
}

bool ServiceTable::is_placed(const msg::ServiceRecord& head) const {
  const auto ranks = ranks_of(head);
  return std::any_of(ranks.begin(), ranks.end(), [](auto* one) { return !one->instance.empty(); });
}

std::optional<std::vector<ServiceId>> ServiceTable::producers_first(
    const std::vector<ServiceId>& some) const {
  std::map<ServiceId, std::size_t> feeders;
  std::multimap<ServiceId, ServiceId> feeds;
  for (const ServiceId id : some) feeders[id];
  for (const auto& [id, channel] : channels) {
    feeders[channel.from];
    ++feeders[channel.to];
    feeds.emplace(channel.from, channel.to);
  }
  std::vector<ServiceId> order;
  for (const auto& [id, count] : feeders) {
    if (count == 0) order.push_back(id);
  }
  for (std::size_t at = 0; at < order.size(); ++at) {
    const auto [first, end] = feeds.equal_range(order[at]);
    for (auto fed = first; fed != end; ++fed) {
      if (--feeders[fed->second] == 0) order.push_back(fed->second);
    }
  }
  if (order.size() != feeders.size()) return std::nullopt;
  const std::set<ServiceId> wanted(some.begin(), some.end());
  std::erase_if(order, [&](ServiceId id) { return !wanted.contains(id); });
  return order;
}

void ServiceTable::take(const msg::ServiceNews& news) {
  for (const auto& record : news.scheduler) scheduler = record;
  for (const auto& service : news.services) services[service.id] = service;
  for (const auto& move : news.moves) moves[move.id] = move;
  for (const auto& channel : news.channels) channels[channel.id] = channel;
  for (const std::uint64_t id : news.erased) {
    services.erase(ServiceId{id});
    moves.erase(MoveId{id});
    channels.erase(ChannelId{id});
  }
}

msg::ServiceView view_of(const ServiceTable& table, const msg::ServiceRecord& service,
                         bool detail) {
  const msg::ServiceSpec& spec = spec_of(service);
  msg::ServiceView view{
      .id = service.id,
      .name = spec.name,
      .summary = summary_of(work_of(spec)),
      .native = is_native(spec),
      .state = state_of(service, table.is_placed(service)),
      .member = member_of(service),
      .port = service.instance.empty() ? spec.port : spec_of(service.instance.front()).port,
      .pinned_to = service.pinned_to,
      .group = spec.group,
      .moves = service.moves,
      .gap_us = service.gap_us,
      .lost_state = service.lost_state,
      .outcome_ticket = service.outcome_ticket,
      .outcome_failure = service.outcome_failure,
      .homes = service.homes,
      .user = work_of(spec).user,
      .queue = tenant_of(work_of(spec)).queue,
      .project = work_of(spec).project};
  for (const msg::Instance& instance : service.instance) view.gpus = instance.gpus;
  if (const auto move = table.moves.find(service.move); move != table.moves.end()) {
    view.target = move->second.target;
    view.why = move->second.why;
  }
  for (const msg::Checkpoint& checkpoint : service.checkpoint) {
    view.checkpoint_ms = checkpoint.wall_ms;
    view.checkpoint_copies = static_cast<std::uint32_t>(checkpoint.holders.size());
    view.checkpoint_holders = checkpoint.holders;
    view.view_bytes = static_cast<std::int64_t>(checkpoint.view_bytes);
  }
  if (!service.lockstep.empty()) add_ranks(table, service, view);
  if (!detail) return view;
  for (const auto& [id, channel] : table.channels) {
    if (channel.from != service.id && channel.to != service.id) continue;
    view.channels.push_back({.name = channel.name,
                             .from = name_of(table.services.at(channel.from)),
                             .to = name_of(table.services.at(channel.to)),
                             .capacity = channel.capacity});
  }
  return view;
}

Error no_such_service(std::string_view name) {
  return bad_input("there is no service '{}'; see `mesh services`",
                   shortened(std::string{name}, 80));
}

}  // namespace mesh
