// Asks the leader's dispatcher, and sorts its answer by member.
#include "commands/member_sidelines.hpp"

#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// The leader has just answered, so this is waited out only if it is lost in between.
constexpr Duration patience = 1s;

}  // namespace

msg::SidelineViews read_sidelines(Client& client, const Fleet& fleet) {
  if (client.stale() || fleet.leader == MemberId::none) return {};
  auto views = client.ask<msg::SidelineViews>(msg::SidelinesQuery{}, {.patience = patience});
  return views ? std::move(*views) : msg::SidelineViews{};
}

Field sidelines_of(const Member& member, const msg::SidelineViews& all) {
  Records records;
  std::vector<std::string> shown;
  for (const msg::SidelineView& one : all.sidelines) {
    if (one.member != member.record.id) continue;
    const bool for_job = one.job != JobId::none;
    records.push_back(
        {{"user", one.user}, {"job", for_job ? Value{raw(one.job)} : Value{}}, {"why", one.why}});
    shown.push_back(for_job ? fmt::format("job {}", raw(one.job)) : one.user + "'s jobs");
  }
  return {"set_aside", std::move(records), joined(shown, ", ")};
}

}  // namespace mesh::cli
