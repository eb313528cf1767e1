// The status record and its warnings.
#include "api/status.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fleet/view.hpp"

namespace mesh {
namespace {

std::vector<MemberId> lost_voters(const msg::FleetView& view) {
  std::vector<MemberId> lost = voters_of(view);
  std::erase_if(lost, [&](MemberId voter) { return !is_lost(view, voter); });
  return lost;
}

std::size_t quorum_of(std::size_t voters) {
  return voters / 2 + 1;
}

std::vector<std::string> fleet_warnings(const msg::FleetView& view) {
  std::vector<std::string> warnings;
  const std::vector<MemberId> voters = voters_of(view);
  const std::vector<MemberId> lost = lost_voters(view);
  if (view.leader == MemberId::none) {
    warnings.push_back(explain_no_leader(view));
  } else if (!lost.empty()) {
    warnings.push_back(fmt::format("lost voters: {}; the fleet needs {} of its {} voters to go on",
                                   names_of(view, lost), quorum_of(voters.size()), voters.size()));
  }
  const auto may_vote = std::count_if(view.members.begin(), view.members.end(),
                                      [](const auto& one) { return !one.record.front().worker; });
  if (may_vote == 2 && voters.size() == 1) {
    warnings.push_back(fmt::format(
        "two members have one voter: if {} is lost, the fleet halts until it returns; add a third "
        "member to survive the loss of any one",
        name_of(view, voters.front())));
  }
  return warnings;
}

}  // namespace

std::string explain_no_leader(const msg::FleetView& view) {
  const std::size_t voters = voters_of(view).size();
  const std::vector<MemberId> lost = lost_voters(view);
  if (voters == 0) {
    return fmt::format(
        "no leader: this member has not heard from its fleet ({}); check the "
        "network, and that the other members run",
        reachability(view));
  }
  if (voters - lost.size() < quorum_of(voters)) {
    return fmt::format("no quorum: the fleet needs {} of its {} voters ({}); start or reconnect {}",
                       quorum_of(voters), voters, reachability(view), names_of(view, lost));
  }
  return fmt::format("no leader has been elected ({}); if this lasts, look at the voters' logs",
                     reachability(view));
}

msg::Status make_status(MemberId self, const msg::DeskStart& process, const msg::FleetView& view,
                        const StatusParts& parts) {
  msg::Status status{.fleet = view.fleet,
                     .self = name_of(view, self),
                     .member = self,
                     .pid = process.pid,
                     .automatic = process.automatic,
                     .role = "member",
                     .term = view.term,
                     .warnings = fleet_warnings(view)};
  if (const auto* own = find_member(view, self)) status.address = own->record.front().address;
  if (view.leader != MemberId::none) status.leader = name_of(view, view.leader);
  if (parts.replica) {
    status.role = parts.replica->role;
    status.commit = parts.replica->commit;
    status.last_term = parts.replica->last_term;
    status.last_index = parts.replica->last_index;
    if (const std::string& trouble = parts.replica->disk_trouble; !trouble.empty()) {
      status.warnings.push_back(fmt::format("this member stores nothing for now: it {}", trouble));
    }
  } else {
    status.warnings.emplace_back("this member's replica did not answer; look at its log");
  }
  if (is_worker(view, self)) status.role = "worker";
  if (parts.executor) {
    status.held = parts.executor->held;
    status.unconfirmed = parts.executor->unconfirmed;
  } else {
    status.warnings.emplace_back("this member's executor did not answer; look at its log");
  }
  return status;
}

}  // namespace mesh
