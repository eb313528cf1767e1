// Questions that the readers of a FleetView ask of it.
#pragma once

#include <string>
#include <vector>

#include "base/ids.hpp"
#include "schema/fleet.hpp"

namespace mesh {

inline MemberId id_of(const msg::MemberView& member) {
  return member.record.at(0).id;
}

const msg::MemberView* find_member(const msg::FleetView& view, MemberId id);
bool is_lost(const msg::FleetView& view, MemberId id);
bool is_worker(const msg::FleetView& view, MemberId id);
std::vector<MemberId> voters_of(const msg::FleetView& view);

/// The member's name, or its number when the view lacks it.
std::string name_of(const msg::FleetView& view, MemberId id);
/// "a, b, c", cut short when there are many; "none" when there are none.
std::string names_of(const msg::FleetView& view, const std::vector<MemberId>& ids);

/// "reachable: a; not reachable: b, c", of the members that are watched from here.
std::string reachability(const msg::FleetView& view);

}  // namespace mesh
