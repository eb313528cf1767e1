// Looks members up in a FleetView, and names them.
#include "fleet/view.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mesh {

const msg::MemberView* find_member(const msg::FleetView& view, MemberId id) {
  const auto found = std::partition_point(view.members.begin(), view.members.end(),
                                          [&](const auto& member) { return id_of(member) < id; });
  return found != view.members.end() && id_of(*found) == id ? &*found : nullptr;
}

bool is_lost(const msg::FleetView& view, MemberId id) {
  const msg::MemberView* member = find_member(view, id);
  return member != nullptr && member->presence == msg::Presence::lost;
}

bool is_worker(const msg::FleetView& view, MemberId id) {
  const msg::MemberView* member = find_member(view, id);
  return member != nullptr && member->record.front().worker;
}

std::vector<MemberId> voters_of(const msg::FleetView& view) {
  std::vector<MemberId> voters;
  for (const msg::MemberView& member : view.members) {
    if (member.voter) voters.push_back(id_of(member));
  }
  return voters;
}

std::string name_of(const msg::FleetView& view, MemberId id) {
  const msg::MemberView* member = find_member(view, id);
  return member != nullptr ? member->record.front().name : fmt::format("member {}", raw(id));
}

std::string names_of(const msg::FleetView& view, const std::vector<MemberId>& ids) {
  constexpr std::size_t most = 12;
  if (ids.empty()) return "none";
  std::string text = name_of(view, ids.front());
  for (std::size_t i = 1; i < std::min(ids.size(), most); ++i) text += ", " + name_of(view, ids[i]);
  return ids.size() <= most ? text : fmt::format("{} and {} more", text, ids.size() - most);
}

std::string reachability(const msg::FleetView& view) {
  std::vector<MemberId> reachable;
  std::vector<MemberId> lost;
  for (const msg::MemberView& member : view.members) {
    if (member.presence == msg::Presence::alive) reachable.push_back(id_of(member));
    if (member.presence == msg::Presence::lost) lost.push_back(id_of(member));
  }
  return fmt::format("reachable: {}; not reachable: {}", names_of(view, reachable),
                     names_of(view, lost));
}

}  // namespace mesh
