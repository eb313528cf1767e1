// The scheduler's commands about lockstep groups. Each is void in any epoch but its own.
#include <algorithm>

#include "schema/lockstep.hpp"
#include "services/edit.hpp"
#include "services/limits.hpp"

namespace mesh {
namespace {

/// Rank 0's record; null unless the group is there, in that epoch.
msg::ServiceRecord* head_in(ServiceId id, std::uint64_t epoch, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(id);
  if (found == nullptr || found->lockstep.empty() || found->lockstep.front().epoch != epoch) {
    return nullptr;
  }
  return &edit.service(id);
}

void seat_ranks(const msg::FormLockstep& command, const msg::ServiceRecord& head,
                ServiceEdit& edit) {
  const bool stored = !head.checkpoint.empty();
  msg::LockstepSeat seat{.epoch = command.epoch + 1,
                         .steps = stored ? head.checkpoint.front().steps : 0};
  for (const msg::PlaceService& place : command.ranks) {
    seat.peers.emplace_back(InstanceId{edit.new_id()}, place.member);
  }
  for (const msg::PlaceService& place : command.ranks) {
    msg::ServiceRecord& rank = edit.service(place.service);
    const InstanceId id = seat.peers[seat.rank].instance();
    ServiceEdit::seat(rank, {.id = id,
                             .member = place.member,
                             .session = place.session,
                             .origin = stored ? msg::Origin::checkpoint : msg::Origin::fresh,
                             .folder = id,
                             .lineage = stored && head.checkpoint.front().final ? rank.lineage : id,
                             .spec = head.spec,
                             .gpus = place.gpus,
                             .seat = {seat}});
    ++seat.rank;
  }
}

void decide(const msg::FormLockstep& command, ServiceEdit& edit) {
  msg::ServiceRecord* head = head_in(command.service, command.epoch, edit);
  if (head == nullptr || head->wanted != msg::Wanted::running || edit.table().is_placed(*head)) {
    return;
  }
  msg::LockstepRecord& group = head->lockstep.front();
  msg::LockstepRecord formed{.epoch = group.epoch + 1, .as_listed = group.as_listed};
  for (const msg::PlaceService& place : command.ranks) {
    formed.ranks.push_back(place.service);
    formed.members.push_back(place.member);
  }
  if (formed.ranks != group.ranks) return;
  if (!group.members.empty() && group.members != formed.members) ++head->moves;
  group = std::move(formed);
  seat_ranks(command, *head, edit);
  edit.log(name_of(*head), "placed",
           fmt::format("epoch {} {}, from {}", group.epoch, command.why,
                       head->checkpoint.empty()
                           ? "the beginning"
                           : fmt::format("step {}", head->checkpoint.front().steps)));
}

void decide(const msg::HaltLockstep& command, ServiceEdit& edit) {
  msg::ServiceRecord* head = head_in(command.service, command.epoch, edit);
  if (head == nullptr || head->instance.empty() || head->ending != msg::EpochEnd::none) return;
  head->ending = msg::EpochEnd::planned;
  head->lockstep.front().next = command.next;
  head->lockstep.front().why = command.why;
  edit.log(name_of(*head), "re-forming", command.why);
}

void decide(const msg::ProposeLockstep& command, ServiceEdit& edit) {
  msg::ServiceRecord* head = head_in(command.service, command.epoch, edit);
  if (head == nullptr || head->wanted != msg::Wanted::running) return;
  msg::LockstepRecord& group = head->lockstep.front();
  const std::vector<MemberId>& set = group.proposal = command.members;
  group.proposal_why = command.why;
  const auto is_it = [&](const msg::LockstepSet& old) {
    return std::is_permutation(set.begin(), set.end(), old.members.begin(), old.members.end());
  };
  if (set.empty() || std::any_of(group.proposed.begin(), group.proposed.end(), is_it)) return;
  if (group.proposed.size() >= service_limits::proposals) {
    group.proposed.erase(group.proposed.begin());
  }
  group.proposed.push_back({.members = set});
  edit.log(name_of(*head), "proposed", command.why);
}

void decide(const msg::StoreLockstep& command, ServiceEdit& edit) {
  const msg::ServiceRecord* head = head_in(command.service, command.epoch, edit);
  if (head == nullptr) return;
  const std::vector<ServiceId> ranks = head->lockstep.front().ranks;
  const auto is_own = [&](ServiceId rank, const msg::Checkpoint& checkpoint) {
    const msg::Instance* instance = instance_of(edit.table().services.at(rank));
    return instance != nullptr && instance->id == checkpoint.instance;
  };
  const auto& checkpoints = command.checkpoints;
  if (!std::equal(ranks.begin(), ranks.end(), checkpoints.begin(), checkpoints.end(), is_own)) {
    return;
  }
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    msg::ServiceRecord& rank = edit.service(ranks[at]);
    rank.checkpoint = {checkpoints[at]};
    rank.checkpoint.front().wall_ms = edit.wall_ms();
  }
  if (!checkpoints.front().final) return;
  if (head->wanted == msg::Wanted::running) {
    edit.log(name_of(*head), "stopped",
             fmt::format("its views are stored, all at step {}", checkpoints.front().steps));
  }
  for (const ServiceId rank : ranks) edit.vacate(rank);
}

void note_lost_steps(msg::ServiceRecord& head, const std::string& why, ServiceEdit& edit) {
  head.lockstep.front().loss_noted = true;
  if (head.checkpoint.empty()) {
    head.lost_state = fmt::format(
        "ALL STATE LOST: it had no checkpoint, so every rank returns to the beginning: {}", why);
  } else {
    const msg::Checkpoint& checkpoint = head.checkpoint.front();
    const std::uint64_t age_ms = edit.wall_ms() - std::min(edit.wall_ms(), checkpoint.wall_ms);
    head.lost_state = fmt::format("STATE LOST since step {}, a checkpoint of {} s before: {}",
                                  checkpoint.steps, age_ms / 1000, why);
    for (const ServiceId rank : head.lockstep.front().ranks) {
      edit.service(rank).checkpoint.front().final = false;
    }
  }
  edit.log(name_of(head), "lost", head.lost_state);
}

/// New content that cannot start gives way to what ran before. Otherwise the member is to blame.
void note_trouble(const msg::ReleaseService& command, MemberId member, msg::ServiceRecord& head,
                  ServiceEdit& edit) {
  const bool accepted = head.errand == msg::Errand::reform;
  const bool was_planned = !head.checkpoint.empty() && head.checkpoint.front().final;
  if (command.untouched && (accepted || was_planned)) {
    // The re-form has not come off. It goes on to any set that works, with no new proposal.
    head.lockstep.front().next = head.lockstep.front().members;
    if (accepted) end_lockstep_errand(head, "it cannot start on those members: " + command.why);
  }
  if (command.untouched && head.errand == msg::Errand::deploy && !head.previous.empty()) {
    const std::string why = command.why + "; what ran before is started again";
    edit.log(name_of(head), "failed", why);
    end_lockstep_errand(head, why);
    return;
  }
  head.bans.push_back({.member = member,
                       .instance = command.instance,
                       .unsupported = command.trouble == msg::Trouble::unsupported,
                       .why = command.why});
  edit.log(name_of(head), "failed", command.why);
}

}  // namespace

void release_rank(const msg::ReleaseService& command, ServiceEdit& edit) {
  const msg::ServiceRecord& rank = edit.service(command.service);
  const msg::Instance& instance = rank.instance.front();
  msg::ServiceRecord& head = edit.service(rank.head);
  msg::LockstepRecord& group = head.lockstep.front();
  const std::string why = fmt::format("rank {}: {}", instance.seat.at(0).rank, command.why);
  if (std::exchange(head.ending, msg::EpochEnd::broken) != msg::EpochEnd::broken) group.why = why;
  if (command.trouble == msg::Trouble::no_view && !command.untouched) {
    // One rank's checkpoint is gone, and those of the others are of no use without it.
    group.loss_noted = group.loss_noted && head.checkpoint.empty();
    group.why = why;
    for (const ServiceId one : group.ranks) edit.service(one).checkpoint.clear();
  } else if (command.trouble != msg::Trouble::none &&
             same_content(spec_of(head), spec_of(instance))) {
    note_trouble(command, instance.member, head, edit);
  }
  if (!command.untouched && !gives_up_view(head) && !group.loss_noted) {
    note_lost_steps(head, group.why, edit);
    if (head.errand == msg::Errand::stop) ServiceEdit::end_errand(head, head.lost_state);
  }
  edit.vacate(command.service);
}

void end_lockstep_errand(msg::ServiceRecord& head, std::string failure) {
  auto previous = std::exchange(head.previous, {});
  if (head.errand == msg::Errand::deploy && !failure.empty() && !previous.empty()) {
    head.spec = std::move(previous);
    head.bans.clear();
  }
  if (!failure.empty() && starts_as_deployed(head)) {
    // Otherwise the next deploy would take its list for one that has been seen to.
    msg::ServiceSpec& spec = head.spec.front();
    spec.group_size = static_cast<std::uint32_t>(lockstep_size(spec));
    spec.members.clear();
  }
  ServiceEdit::end_errand(head, std::move(failure));
}

bool carry_out_lockstep_decision(const Payload& decision, ServiceEdit& edit) {
  return dispatch<msg::FormLockstep, msg::HaltLockstep, msg::ProposeLockstep, msg::StoreLockstep>(
      decision, [&](const auto& command) { decide(command, edit); });
}

}  // namespace mesh
