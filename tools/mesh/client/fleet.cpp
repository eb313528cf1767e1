// Reads the list of members and looks them up.
#include "client/fleet.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "policy/cards.hpp"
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

bool Member::fits(const msg::JobSpec& spec) const {
  const std::size_t kernels = kernels_in(spec);
  if (kernels > 0 && CardNeed{whole_card, spec.gpu_mem_bytes}.fits(host)) return true;
  if (kernels > 0 && kernels == spec.programs.size()) return false;
  return host.cpus >= spec.cpus && host.mem_bytes >= spec.mem_bytes &&
         CardNeed{spec.gpu_millis, spec.gpu_mem_bytes}.fits(host);
}

std::size_t kernels_in(const msg::JobSpec& spec) {
  const auto is_kernel = [](const msg::Variant& one) { return one.form != msg::Form::native; };
  return static_cast<std::size_t>(
      std::count_if(spec.programs.begin(), spec.programs.end(), is_kernel));
}

std::string needs_of(const msg::JobSpec& spec) {
  if (!spec.programs.empty() && kernels_in(spec) == spec.programs.size()) {
    return CardNeed{whole_card, spec.gpu_mem_bytes}.text();
  }
  std::string needs = counted(spec.cpus, "CPU");
  if (spec.mem_bytes != 0) needs += " and " + format_size(spec.mem_bytes);
  const CardNeed cards{spec.gpu_millis, spec.gpu_mem_bytes};
  return cards.any() ? needs + " and " + cards.text() : needs;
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
