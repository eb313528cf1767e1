// The scheduler's commands. Each names the state that it was decided on, and is void in any other.
#include "services/edit.hpp"

namespace mesh {
namespace {

/// Null unless the service is there with that instance.
msg::ServiceRecord* holder_of(ServiceId id, InstanceId instance, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(id);
  if (found == nullptr || found->instance.empty() || found->instance.front().id != instance) {
    return nullptr;
  }
  return &edit.service(id);
}

msg::Instance new_instance(const msg::ServiceRecord& service, MemberId member,
                           std::uint64_t session, msg::Origin origin, ServiceEdit& edit) {
  const InstanceId id{edit.new_id()};
  return {.id = id,
          .member = member,
          .session = session,
          .origin = origin,
          .folder = id,
          .lineage = service.lineage,
          .spec = service.spec};
}

void decide(const msg::PlaceService& command, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(command.service);
  if (found == nullptr || !found->instance.empty() || found->wanted != msg::Wanted::running ||
      is_rank(*found)) {
    return;
  }
  msg::ServiceRecord& service = edit.service(command.service);
  const bool stored = !service.checkpoint.empty();
  msg::Instance instance =
      new_instance(service, command.member, command.session,
                   stored ? msg::Origin::checkpoint : msg::Origin::fresh, edit);
  if (!stored || !service.checkpoint.front().final) instance.lineage = instance.id;
  instance.gpus = command.gpus;
  ServiceEdit::seat(service, std::move(instance));
  edit.log(name_of(service), "placed", command.why + (stored ? ", from its checkpoint" : ""));
}

void decide(const msg::ResumeService& command, ServiceEdit& edit) {
  msg::ServiceRecord* service = holder_of(command.service, command.instance, edit);
  if (service == nullptr || service->move != MoveId::none || gives_up_view(*service)) return;
  msg::Instance instance =
      new_instance(*service, member_of(*service), command.session, msg::Origin::folder, edit);
  instance.folder = service->instance.front().folder;
  instance.gpus = command.gpus;
  ServiceEdit::seat(*service, std::move(instance));
  edit.log(name_of(*service), "placed", "on the same member again, with its folder");
}

void note_lost_state(msg::ServiceRecord& service, const std::string& why, ServiceEdit& edit) {
  if (service.checkpoint.empty()) {
    service.lost_state = fmt::format("ALL STATE LOST: {}, and it had no checkpoint", why);
  } else {
    msg::Checkpoint& checkpoint = service.checkpoint.front();
    checkpoint.final = false;
    const std::uint64_t age_ms = edit.wall_ms() - std::min(edit.wall_ms(), checkpoint.wall_ms);
    service.lost_state =
        fmt::format("STATE LOST since a checkpoint of {} s before: {}", age_ms / 1000, why);
  }
  edit.log(name_of(service), "lost", service.lost_state);
}

void decide(const msg::ReleaseService& command, ServiceEdit& edit) {
  msg::ServiceRecord* service = holder_of(command.service, command.instance, edit);
  if (service == nullptr || service->move != MoveId::none) return;
  if (is_rank(*service)) {
    release_rank(command, edit);
    return;
  }
  const bool current = same_content(spec_of(*service), spec_of(service->instance.front()));
  // No view, and none left untouched: the checkpoint is gone, which is no fault of the member.
  if (command.trouble == msg::Trouble::no_view && !command.untouched) {
    service->checkpoint.clear();
  } else if (command.trouble != msg::Trouble::none && current) {
    service->bans.push_back({.member = member_of(*service),
                             .instance = command.instance,
                             .unsupported = command.trouble == msg::Trouble::unsupported,
                             .why = command.why});
    edit.log(name_of(*service), "failed", command.why);
  }
  if (!command.untouched && !gives_up_view(*service)) {
    note_lost_state(*service, command.why, edit);
    if (service->errand == msg::Errand::stop)
      ServiceEdit::end_errand(*service, service->lost_state);
  }
  edit.vacate(command.service);
}

void decide(const msg::BeginMove& command, ServiceEdit& edit) {
  if (command.services.empty() || command.services.size() != command.instances.size()) return;
  for (std::size_t at = 0; at < command.services.size(); ++at) {
    const msg::ServiceRecord* service =
        holder_of(command.services[at], command.instances[at], edit);
    if (service == nullptr || service->move != MoveId::none || service->fresh ||
        service->wanted != msg::Wanted::running ||
        (service->pinned_to != MemberId::none && service->pinned_to != command.target &&
         member_of(*service) != command.target)) {
      return;
    }
  }
  const MoveId id{edit.new_id()};
  const msg::Instance& source = edit.service(command.services.front()).instance.front();
  msg::MoveRecord& move = edit.move(id) = {.id = id,
                                           .source = source.member,
                                           .source_session = source.session,
                                           .target = command.target,
                                           .why = command.why};
  const auto order = edit.table().producers_first(command.services).value_or(command.services);
  for (const ServiceId part : order) {
    msg::ServiceRecord& service = edit.service(part);
    service.move = id;
    // It has been where it was asked to go. Otherwise two in one group would pull it to and fro.
    if (service.errand == msg::Errand::move && service.errand_member == move.source &&
        move.target != move.source) {
      ServiceEdit::end_errand(service, {});
    }
    move.parts.push_back({.service = part,
                          .from = service.instance.front().id,
                          .instance = {new_instance(service, command.target, command.session,
                                                    msg::Origin::move, edit)}});
    for (std::size_t at = 0; at < std::min(command.cards.size(), command.services.size()); ++at) {
      if (command.services[at] == part) move.parts.back().instance[0].gpus = command.cards[at].gpus;
    }
    edit.log(name_of(service), "moving", command.why);
  }
}

void decide(const msg::EndMove& command, ServiceEdit& edit) {
  if (!edit.table().moves.contains(command.move)) return;
  if (command.hand_over) {
    edit.hand_over(command.move, command.why);
  } else {
    edit.put_back(command);
  }
}

void decide(const msg::StoreCheckpoint& command, ServiceEdit& edit) {
  if (command.checkpoint.size() != 1) return;
  msg::Checkpoint checkpoint = command.checkpoint.front();
  msg::ServiceRecord* service = holder_of(command.service, checkpoint.instance, edit);
  if (service == nullptr) return;
  checkpoint.wall_ms = edit.wall_ms();
  service->checkpoint = {checkpoint};
  if (!checkpoint.final) return;
  if (service->move != MoveId::none) {
    edit.put_back({.move = service->move, .why = "its member is stopping"});
  }
  if (service->wanted == msg::Wanted::running || checkpoint.killed) {
    edit.log(name_of(*service), "stopped",
             std::string{"its view is stored"} + (checkpoint.killed ? was_killed : ""));
  }
  edit.vacate(command.service);
}

void decide(const msg::UndoMove& command, ServiceEdit& edit) {
  msg::ServiceRecord* service = holder_of(command.service, command.instance, edit);
  if (service == nullptr || service->move != MoveId::none ||
      service->ticket > raw(command.instance)) {
    return;
  }
  const bool reverts = !service->previous.empty();
  if (reverts) {
    service->spec = std::exchange(service->previous, {});
  } else {
    service->bans.push_back(
        {.member = member_of(*service), .instance = command.instance, .why = command.why});
  }
  const std::string why =
      command.why + (reverts ? "; what ran before is started again" : "; it moves away again");
  edit.log(name_of(*service), "failed", why);
  ServiceEdit::end_errand(*service, why);
}

void decide(const msg::SetHolders& command, ServiceEdit& edit) {
  if (edit.table().find(command.service) == nullptr) return;
  for (msg::Checkpoint& checkpoint : edit.service(command.service).checkpoint) {
    if (checkpoint.hash == command.hash) checkpoint.holders = command.holders;
  }
}

void decide(const msg::EndErrand& command, ServiceEdit& edit) {
  const msg::ServiceRecord* found = edit.table().find(command.service);
  if (found == nullptr || found->ticket != command.ticket) return;
  msg::ServiceRecord& service = edit.service(command.service);
  if (is_rank(service)) {
    end_lockstep_errand(service, command.failure);
    return;
  }
  if (service.errand == msg::Errand::deploy && !service.instance.empty() && !service.fresh) {
    const msg::Instance& instance = service.instance.front();
    if (!same_content(spec_of(service), spec_of(instance))) service.spec = instance.spec;
    if (spec_of(service).pin && service.pinned_to == MemberId::none) {
      service.pinned_to = instance.member;
    }
  }
  ServiceEdit::end_errand(service, command.failure);
}

void decide(const msg::NoteGap& command, ServiceEdit& edit) {
  if (msg::ServiceRecord* service = holder_of(command.service, command.instance, edit)) {
    service->gap_us = static_cast<std::int64_t>(command.gap_us);
  }
}

void decide(const msg::LiftBan& command, ServiceEdit& edit) {
  if (edit.table().find(command.service) == nullptr) return;
  std::erase_if(edit.service(command.service).bans,
                [&](const msg::Ban& ban) { return ban.instance == command.instance; });
}

}  // namespace

void carry_out_decision(const Payload& decision, ServiceEdit& edit) {
  if (carry_out_lockstep_decision(decision, edit)) return;
  dispatch<msg::PlaceService, msg::ResumeService, msg::ReleaseService, msg::BeginMove, msg::EndMove,
           msg::StoreCheckpoint, msg::EndErrand, msg::NoteGap, msg::LiftBan, msg::UndoMove,
           msg::SetHolders>(decision, [&](const auto& command) { decide(command, edit); });
}

}  // namespace mesh
