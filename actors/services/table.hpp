// The committed state of services: the book keeps it, and the scheduler has a copy.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/state.hpp"
#include "services/spec.hpp"

namespace mesh {

struct ServiceTable {
  msg::SchedulerRecord scheduler;
  std::map<ServiceId, msg::ServiceRecord> services;
  std::map<MoveId, msg::MoveRecord> moves;
  std::map<ChannelId, msg::ChannelRecord> channels;

  const msg::ServiceRecord* find(ServiceId id) const;
  const msg::ServiceRecord* find(std::string_view name) const;
  /// Those of a group that are deployed, oldest first.
  std::vector<const msg::ServiceRecord*> group(std::string_view name) const;

  /// The records of a lockstep group's ranks, in order; or else the service alone.
  std::vector<const msg::ServiceRecord*> ranks_of(const msg::ServiceRecord& head) const;
  /// Whether any of those has an instance.
  bool is_placed(const msg::ServiceRecord& head) const;

  /// Each before those that it feeds, even by way of others. Nothing if channels form a cycle.
  std::optional<std::vector<ServiceId>> producers_first(const std::vector<ServiceId>& some) const;

  void take(const msg::ServiceNews& news);

  MESH_STATE(scheduler, services, moves, channels)
};

/// Null while it has no place.
inline const msg::Instance* instance_of(const msg::ServiceRecord& service) {
  return service.instance.empty() ? nullptr : &service.instance.front();
}

inline MemberId member_of(const msg::ServiceRecord& service) {
  return service.instance.empty() ? MemberId::none : service.instance.front().member;
}

inline const std::string& name_of(const msg::ServiceRecord& service) {
  return spec_of(service).name;
}

/// Of a lockstep group.
inline bool is_rank(const msg::ServiceRecord& service) {
  return service.head != ServiceId::none;
}

/// A rank other than 0, which clients never name.
inline bool is_follower(const msg::ServiceRecord& service) {
  return is_rank(service) && service.head != service.id;
}

/// Whether what its spec says of where it starts still counts.
inline bool starts_as_deployed(const msg::ServiceRecord& service) {
  return service.errand == msg::Errand::deploy &&
         (service.lockstep.empty() || service.lockstep.front().as_listed);
}

/// Whether its instance is to end without leaving a view.
inline bool gives_up_view(const msg::ServiceRecord& service) {
  return service.fresh || service.wanted == msg::Wanted::purged;
}

inline bool is_banned_at_home(const msg::ServiceRecord& service) {
  return std::any_of(service.bans.begin(), service.bans.end(),
                     [&](const msg::Ban& ban) { return ban.member == member_of(service); });
}

/// Whether all that is left of its errand is to see it running, which may never come.
inline bool only_awaits_start(const msg::ServiceRecord& service) {
  if (service.instance.empty() || service.move != MoveId::none || service.fresh) return false;
  return service.errand == msg::Errand::move
             ? service.errand_member == member_of(service)
             : service.errand == msg::Errand::deploy &&
                   same_content(spec_of(service), spec_of(service.instance.front()));
}

/// What the record alone says of a service.
msg::ServiceView view_of(const ServiceTable& table, const msg::ServiceRecord& service, bool detail);

Error no_such_service(std::string_view name);

}  // namespace mesh
