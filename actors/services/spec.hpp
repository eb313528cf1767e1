// What follows from a service's description.
#pragma once

#include <string_view>

#include "base/error.hpp"
#include "policy/placement.hpp"
#include "schema/service_book.hpp"

namespace mesh {

using msg::ChannelId;
using msg::InstanceId;
using msg::MoveId;
using msg::ServiceId;

constexpr const char* was_killed = "; its command did not stop in time, and was KILLED";

/// `what` is "service", "channel" or "group".
Result<> check_name(std::string_view what, std::string_view name);

/// Refuses a description from a client that no member could act on.
Result<> check_service(const msg::ServiceSpec& spec);

/// Of a record or an instance.
template <class Holder>
const msg::ServiceSpec& spec_of(const Holder& holder) {
  return holder.spec.at(0);
}

inline const msg::JobSpec& work_of(const msg::ServiceSpec& spec) {
  return spec.work.at(0);
}

inline bool is_native(const msg::ServiceSpec& spec) {
  return !work_of(spec).programs.empty();
}

/// 0 unless it is a lockstep group.
inline std::size_t lockstep_size(const msg::ServiceSpec& spec) {
  return spec.members.empty() ? spec.group_size : spec.members.size();
}

/// Whether a running copy of one is a copy of the other. Where it may run, and how it is looked
/// after, can change in place.
bool same_content(const msg::ServiceSpec& one, const msg::ServiceSpec& other);

/// Without its `on`, which counts only where it starts.
Demand demand_of(const msg::ServiceSpec& spec);

}  // namespace mesh
