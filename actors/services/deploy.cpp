// The command that deploys services and their channels: all of it is checked, then all is done.
#include <algorithm>

#include "services/edit.hpp"
#include "services/limits.hpp"

namespace mesh {
namespace {

using Deploy = msg::DeployServices;

bool has_view(const msg::ServiceRecord& service, const ServiceTable& table) {
  return !gives_up_view(service) && (table.is_placed(service) || !service.checkpoint.empty());
}

/// A service that was deployed with no user is anybody's.
bool have_other_owners(const msg::ServiceSpec& one, const msg::ServiceSpec& other) {
  return !work_of(one).user.empty() && !work_of(other).user.empty() &&
         work_of(one).user != work_of(other).user;
}

/// Not even an administrator's content may take up another user's view.
Result<> check_owner(const msg::ServiceSpec& spec, const ServiceTable& table) {
  const msg::ServiceRecord* present = table.find(spec.name);
  if (present == nullptr) return {};
  const std::string& owner = work_of(spec_of(*present)).user;
  if (owner.empty() || owner == work_of(spec).user) return {};
  return bad_input(
      "the service {0} is {1}'s; choose another name, or have {1} or an administrator run `mesh "
      "undeploy {0} --purge`",
      spec.name, owner);
}

std::string shape_of(const msg::ServiceSpec& spec) {
  return lockstep_size(spec) == 0 ? "a single service"
                                  : fmt::format("a lockstep group of {}", lockstep_size(spec));
}

Result<> check_layout(const msg::ServiceSpec& spec, const msg::ServiceRecord& service,
                      const ServiceTable& table) {
  const msg::ServiceSpec& present = spec_of(service);
  if (!has_view(service, table)) return {};
  if (lockstep_size(spec) != lockstep_size(present)) {
    return failure("{} has the state of {}, which {} cannot take up; --fresh gives it up",
                   spec.name, shape_of(present), shape_of(spec));
  }
  if (is_native(spec) != is_native(present)) {
    return failure(
        "the view of {} is a {}, which the new content cannot take up; --fresh gives it up",
        spec.name, is_native(present) ? "program's" : "command's folder");
  }
  if (spec.layout == present.layout) return {};
  return failure(
      "the view of {} has layout {}, and the new program has layout {}; --fresh gives "
      "the view up",
      spec.name, present.layout, spec.layout);
}

/// As it will be: a single deploy that names no group leaves the service in its own.
msg::ServiceSpec completed(msg::ServiceSpec spec, const Deploy& command,
                           const ServiceTable& table) {
  const msg::ServiceRecord* present = table.find(spec.name);
  if (present != nullptr && !command.whole && spec.group.empty() && lockstep_size(spec) == 0) {
    spec.group = spec_of(*present).group;
  }
  return spec;
}

Result<> check_services(const Deploy& command, const ServiceTable& table) {
  std::set<std::string> names;
  for (const msg::ServiceSpec& spec : command.services) {
    if (auto sound = check_service(spec); !sound) return sound;
    if (!names.insert(spec.name).second) return bad_input("{} is named twice", spec.name);
    if (auto own = check_owner(spec, table); !own) return own;
    const msg::ServiceRecord* present = command.fresh ? nullptr : table.find(spec.name);
    if (auto fits = present == nullptr ? Result<>{} : check_layout(spec, *present, table); !fits) {
      return fits;
    }
  }
  return {};
}

Result<> check_channel(const msg::ChannelSpec& channel, const ServiceTable& table) {
  if (auto named = check_name("channel", channel.name); !named) return named;
  if (channel.capacity == 0 || channel.capacity > service_limits::channel_capacity) {
    return bad_input("the capacity of channel {} must be from 1 to {}", channel.name,
                     service_limits::channel_capacity);
  }
  for (const std::string& end : {channel.from, channel.to}) {
    const msg::ServiceRecord* service = table.find(end);
    if (service == nullptr || service->wanted == msg::Wanted::purged) return no_such_service(end);
  }
  return {};
}

/// A group moves its services together, and a channel feeds one with what the other says.
Result<> check_ties(const ServiceTable& table) {
  std::map<std::string, const msg::ServiceSpec*> founders;
  for (const auto& [id, service] : table.services) {
    const msg::ServiceSpec& spec = spec_of(service);
    if (spec.group.empty() || work_of(spec).user.empty()) continue;
    const msg::ServiceSpec& founder = *founders.try_emplace(spec.group, &spec).first->second;
    if (!have_other_owners(spec, founder)) continue;
    return bad_input("the group {} would have services of {} and of {}; choose another name for it",
                     spec.group, work_of(founder).user, work_of(spec).user);
  }
  for (const auto& [id, channel] : table.channels) {
    const msg::ServiceSpec& from = spec_of(table.services.at(channel.from));
    const msg::ServiceSpec& to = spec_of(table.services.at(channel.to));
    if (!have_other_owners(from, to)) continue;
    return bad_input("channel {} would join {}'s service to {}'s; deploy both as one user",
                     channel.name, work_of(from).user, work_of(to).user);
  }
  return {};
}

/// Each rank of a lockstep group counts as a service.
Result<> check_counts(const ServiceTable& table) {
  std::size_t count = 0;
  std::map<std::string, std::size_t> groups;
  for (const auto& [id, service] : table.services) {
    if (is_follower(service)) continue;
    count += std::max<std::size_t>(lockstep_size(spec_of(service)), 1);
    const std::string& group = spec_of(service).group;
    if (!group.empty() && ++groups[group] > service_limits::group_size) {
      return bad_input("group {} is over the limit of {} services", group,
                       service_limits::group_size);
    }
  }
  if (count > service_limits::services) {
    return failure("a fleet holds at most {} services; make room with `mesh undeploy --purge`",
                   service_limits::services);
  }
  for (const auto& [id, service] : table.services) {
    if (lockstep_size(spec_of(service)) == 0 || !groups.contains(name_of(service))) continue;
    return bad_input("{} would name a lockstep group and a group of services; rename one of them",
                     name_of(service));
  }
  return {};
}

/// Of the table as the command has left it.
Result<> check_whole(const ServiceTable& table) {
  if (auto counted = check_counts(table); !counted) return counted;
  std::map<std::pair<ServiceId, bool>, std::size_t> counts;
  std::set<std::pair<ServiceId, std::string>> names;
  for (const auto& [id, channel] : table.channels) {
    if (channel.from == channel.to)
      return bad_input("channel {} leads back to its start", channel.name);
    for (const ServiceId end : {channel.from, channel.to}) {
      const msg::ServiceSpec& spec = spec_of(table.services.at(end));
      if (!is_native(spec)) {
        return bad_input("channel {} ends at {}, a command; only programs have channels",
                         channel.name, spec.name);
      }
      if (!names.emplace(end, channel.name).second) {
        return bad_input("{} would have two channels named {}", spec.name, channel.name);
      }
      if (++counts[{end, end == channel.from}] > service_limits::channels) {
        return bad_input("{} is over the limit of {} inputs and {} outputs", spec.name,
                         service_limits::channels, service_limits::channels);
      }
    }
  }
  if (table.producers_first({})) return {};
  return bad_input("the channels form a cycle, which would stall once it is full; remove one");
}

/// What a lockstep group goes back to if this deploy fails, and whether its list of members counts.
/// One that runs is not brought back to the list that it started from.
void redeploy_lockstep(const msg::ServiceSpec& spec, const ServiceTable& table,
                       msg::ServiceRecord& head) {
  if (head.errand != msg::Errand::deploy) head.previous.clear();
  for (const msg::ServiceRecord* rank : table.ranks_of(head)) {
    if (head.previous.empty() && !rank->instance.empty()) head.previous = instance_of(*rank)->spec;
  }
  std::erase_if(head.previous, [&](const auto& old) { return same_content(spec, old); });
  head.pinned_to = MemberId::none;
  head.lockstep.front().as_listed =
      starts_as_deployed(head) || head.fresh || head.wanted != msg::Wanted::running ||
      (spec.members != spec_of(head).members && !spec.members.empty());
}

msg::ServiceTicket deploy(const msg::ServiceSpec& spec, bool fresh, ServiceEdit& edit) {
  const msg::ServiceRecord* present = edit.table().find(spec.name);
  const ServiceId id = present != nullptr ? present->id : ServiceId{edit.new_id()};
  msg::ServiceRecord& service = edit.service(id);
  const bool changed = present == nullptr || !same_content(spec, spec_of(service));
  service.id = id;
  if (present != nullptr && spec_of(service).pin && !spec.pin) service.pinned_to = MemberId::none;
  // Whoever deploys a running service again has had the chance to see what it lost.
  if (!service.instance.empty()) service.lost_state.clear();
  service.fresh = fresh || gives_up_view(service);
  if (service.fresh && service.move != MoveId::none) {
    edit.put_back({.move = service.move, .why = fmt::format("{} is deployed afresh", spec.name)});
  }
  if (is_rank(service)) redeploy_lockstep(spec, edit.table(), service);
  service.wanted = msg::Wanted::running;
  service.spec = {spec};
  std::erase_if(service.bans, [&](const msg::Ban& ban) { return changed || !ban.unsupported; });
  if (service.instance.empty()) {
    edit.vacate(id);
  } else if (same_content(spec, spec_of(service.instance.front()))) {
    service.instance.front().spec = {spec};
  }
  if (spec.pin && service.pinned_to == MemberId::none && lockstep_size(spec) == 0) {
    service.pinned_to = member_of(service);
  }
  return edit.begin_errand(service, msg::Errand::deploy);
}

/// A channel that stays keeps its id, and with that its messages and positions.
Result<> connect(const Deploy& command, ServiceEdit& edit) {
  const ServiceTable& table = edit.table();
  std::set<ChannelId> obsolete;
  std::set<ServiceId> named;
  for (const auto& spec : command.services) named.insert(table.find(spec.name)->id);
  for (const auto& [id, channel] : table.channels) {
    if (command.whole && named.contains(channel.from) && named.contains(channel.to)) {
      obsolete.insert(id);
    }
  }
  for (const msg::ChannelSpec& spec : command.channels) {
    if (auto sound = check_channel(spec, table); !sound) return sound;
    msg::ChannelRecord record{.name = spec.name,
                              .from = table.find(spec.from)->id,
                              .to = table.find(spec.to)->id,
                              .capacity = spec.capacity};
    for (const auto& [id, old] : table.channels) {
      if (old.name == record.name && old.from == record.from && old.to == record.to) record.id = id;
    }
    if (record.id == ChannelId::none) record.id = ChannelId{edit.new_id()};
    obsolete.erase(record.id);
    edit.channel(record.id) = record;
  }
  for (const ChannelId id : obsolete) edit.erase(id);
  return {};
}

Result<msg::ServiceTickets> deploy_all(const Deploy& command, ServiceEdit& edit) {
  msg::ServiceTickets tickets;
  for (const msg::ServiceSpec& spec : command.services) {
    tickets.services.push_back(deploy(completed(spec, command, edit.table()), command.fresh, edit));
  }
  if (auto connected = connect(command, edit); !connected) return connected.error();
  if (auto sound = check_whole(edit.table()); !sound) return sound.error();
  if (auto sound = check_ties(edit.table()); !sound) return sound.error();
  return tickets;
}

}  // namespace

Payload carry_out(const Deploy& command, ServiceEdit& edit) {
  if (command.services.size() > service_limits::services) {
    return bad_input("{} services are over a fleet's limit of {}", command.services.size(),
                     service_limits::services);
  }
  if (command.channels.size() > service_limits::services * service_limits::channels) {
    return bad_input("a fleet holds at most {} services, each with at most {} outputs",
                     service_limits::services, service_limits::channels);
  }
  if (const auto sound = check_services(command, edit.table()); !sound) return sound.error();
  // A rehearsal on a copy finds what is wrong with the whole, and changes nothing.
  ServiceTable copy = edit.table();
  std::deque<msg::Decision> decisions;
  std::vector<msg::RowChange> changes;
  Context nowhere({}, {}, 0);
  Applying applying{.context = nowhere, .changes = changes};
  ServiceEdit rehearsal(copy, decisions, applying);
  if (const auto rehearsed = deploy_all(command, rehearsal); !rehearsed) return rehearsed.error();
  return *deploy_all(command, edit);
}

}  // namespace mesh
