// Turns a lockstep group's view into fields: its epoch, its ranks and the set that is proposed.
#include "commands/lockstep_views.hpp"

#include <algorithm>

#include "commands/services.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

template <class T>
Value only_if(bool known, T value) {
  return known ? Value{std::move(value)} : Value{};
}

Words names_of(const std::vector<MemberId>& members, const Fleet& fleet) {
  Words names;
  for (const MemberId member : members) names.push_back(fleet.name_of(member));
  return names;
}

Records ranks_of(const msg::LockstepView& group, const Fleet& fleet) {
  Records records;
  for (const msg::LockstepRankView& rank : group.ranks) {
    records.push_back(
        {{"rank", std::uint64_t{records.size()}},
         {"member", only_if(rank.member != MemberId::none, fleet.name_of(rank.member))},
         {"state", std::string{wire::EnumNameServiceState(rank.state)}},
         {"step", rank.steps},
         {"step_us", only_if(rank.step_us >= 0, rank.step_us),
          rank.step_us < 0 ? "" : fmt::format("{:.0f}", rank.step_us)},
         {"why", only_if(!rank.why.empty(), rank.why)}});
  }
  return records;
}

/// The last barrier that every rank is known to have reached.
std::uint64_t step_of(const msg::LockstepView& group) {
  const auto slowest =
      std::min_element(group.ranks.begin(), group.ranks.end(),
                       [](auto& one, auto& other) { return one.steps < other.steps; });
  return slowest == group.ranks.end() ? 0 : slowest->steps;
}

}  // namespace

Record lockstep_fields(const msg::ServiceView& service, const Fleet& fleet) {
  const bool is_group = !service.lockstep.empty();
  const msg::LockstepView group = is_group ? service.lockstep.front() : msg::LockstepView{};
  const Words proposal = names_of(group.proposal, fleet);
  return {
      {"group_size", only_if(is_group, std::uint64_t{group.ranks.size()})},
      {"members", members_of(service, fleet), ""},
      {"epoch", only_if(group.epoch > 0, group.epoch)},
      {"step", only_if(group.epoch > 0, step_of(group))},
      {"checkpoint_step", only_if(is_group && service.checkpoint_ms > 0, group.checkpoint_steps)},
      {"proposal", only_if(!proposal.empty(), proposal), joined(proposal, ",")},
      {"proposal_why", only_if(!proposal.empty(), group.proposal_why)},
      {"ranks", ranks_of(group, fleet)}};
}

void note_proposal(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet) {
  if (service.lockstep.empty() || service.lockstep.front().proposal.empty()) return;
  call.console.note(fmt::format("{} could run on {}; `{}` accepts that", service.name,
                                joined(names_of(service.lockstep.front().proposal, fleet)),
                                call.command_line("group " + service.name + " reform")));
}

void show_lockstep(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet) {
  Record record = record_of(service, fleet);
  if (call.wants_json()) {
    call.show(Records{std::move(record)}, {});
  } else {
    const Words shown{"name",   "state",    "why",          "epoch",      "step", "checkpoint_step",
                      "pinned", "proposal", "proposal_why", "lost_state", "ranks"};
    std::erase_if(record, [&](const Field& field) {
      return std::count(shown.begin(), shown.end(), field.name) == 0;
    });
    call.show(std::move(record));
  }
  add_remarks(call, service, fleet);
}

}  // namespace mesh::cli
