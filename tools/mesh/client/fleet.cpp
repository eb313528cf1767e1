// Reads the list of members and looks them up.
#include "client/fleet.hpp"

#include <algorithm>

#include "schema/jobs.hpp"
#include "show/text.hpp"

namespace mesh::cli {

std::string Member::state() const {
  if (lost()) return "lost";
  if (joining()) return "joining";
  return record.mode == msg::Mode::open ? "up" : wire::EnumNameMode(record.mode);
}

bool Member::is_among(const std::vector<std::string>& names) const {
  return names.empty() || std::find(names.begin(), names.end(), record.name) != names.end();
}

bool Member::fits(std::uint32_t cpus, std::uint64_t mem_bytes) const {
  return host.cpus >= cpus && host.mem_bytes >= mem_bytes;
}

const Member* Fleet::find(MemberId id) const {
  const auto found = std::find_if(members.begin(), members.end(),
                                  [&](const Member& member) { return member.record.id == id; });
  return found == members.end() ? nullptr : &*found;
}

Result<Member> Fleet::named(std::string_view name) const {
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.record.name == name) return member;
    names.push_back(member.record.name);
  }
  return bad_input("no member is named '{}'; the members are {}", name,
                   shortened(joined(names), 400));
}

std::string Fleet::name_of(MemberId id) const {
  if (id == MemberId::none) return {};
  const Member* member = find(id);
  return member != nullptr ? member->record.name : fmt::format("#{}", raw(id));
}

Result<Fleet> read_fleet(Client& client) {
  auto view = client.ask<msg::FleetView>(msg::MembersQuery{});
  if (!view) return view.error();
  Fleet fleet{.leader = view->leader};
  for (msg::MemberView& one : view->members) {
    if (one.record.empty()) continue;
    Member member{.record = std::move(one.record.front()),
                  .presence = one.presence,
                  .voter = one.voter,
                  .standby = one.standby};
    if (!member.record.host.empty()) member.host = member.record.host.front();
    fleet.members.push_back(std::move(member));
  }
  return fleet;
}

bool may_run_somewhere(Client& client, const Fleet& fleet, const msg::JobSpec& spec) {
  constexpr Duration patience = 5s;
  const msg::CheckJob check{.spec = encode(spec).copy()};
  return std::any_of(fleet.members.begin(), fleet.members.end(), [&](const Member& member) {
    if (!member.reachable() || !member.is_among(spec.on)) return false;
    const auto fit =
        client.ask<msg::Done>(check, {.member = member.record.id, .patience = patience});
    return fit || !is_refusal(fit.error());
  });
}

}  // namespace mesh::cli
