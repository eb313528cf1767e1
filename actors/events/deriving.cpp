// The events that follow from other books' commands, found by comparing before and after.
#include "events/event_book.hpp"
#include "fleet/register.hpp"
#include "policy/policy_book.hpp"
#include "services/service_book.hpp"

namespace mesh {
namespace {

/// The record of the member that the command names, as it is now; or an empty one.
msg::MemberRecord subject_of(const Payload& command, const Records& records) {
  const msg::MemberRecord* found = nullptr;
  if (const auto change = command.as<msg::SetMode>()) found = records.named(change->name);
  if (const auto announce = command.as<msg::AnnounceMember>();
      announce && !announce->record.empty()) {
    found = records.find(announce->record.front().id);
  }
  return found == nullptr ? msg::MemberRecord{} : *found;
}

/// A deploy that replaces a service on its own member moves nothing.
std::multimap<MoveId, msg::UnrecordedMove> moves_in(const ServiceTable& table) {
  std::multimap<MoveId, msg::UnrecordedMove> moves;
  for (const auto& [id, move] : table.moves) {
    if (move.source == move.target) continue;
    for (const msg::MovePart& part : move.parts) {
      const msg::Instance& arrival = part.instance.front();
      moves.emplace(id, msg::UnrecordedMove{.service = raw(part.service),
                                            .instance = raw(arrival.id),
                                            .name = spec_of(arrival).name,
                                            .source = move.source,
                                            .target = move.target});
    }
  }
  return moves;
}

/// Null unless the service's instance is the one that the move made.
const msg::ServiceRecord* arrived(const msg::UnrecordedMove& move, const ServiceTable& table) {
  const msg::ServiceRecord* service = table.find(ServiceId{move.service});
  const msg::Instance* instance = service == nullptr ? nullptr : instance_of(*service);
  return instance != nullptr && raw(instance->id) == move.instance ? service : nullptr;
}

msg::FleetEvent event_of(msg::EventKind kind, const msg::UnrecordedMove& move) {
  return {.kind = kind, .member = move.source, .other = move.target, .subject = move.name};
}

}  // namespace

std::optional<Payload> EventBook::pass_to_register(const Payload& command, Applying& applying) {
  const Records& records = members_.records();
  const std::uint64_t version = records.version();
  const msg::MemberRecord before = subject_of(command, records);
  std::optional<Payload> answer = members_.apply(command, applying);
  if (records.version() == version) return answer;
  for (const msg::MemberRecord& after : records.since(version).records) {
    msg::FleetEvent event{.member = after.id, .amount = after.incarnation};
    if (after.removed) {
      event.kind = msg::EventKind::removed;
    } else if (command.is<msg::AnnounceMember>()) {
      event.kind = before.incarnation == 0 ? msg::EventKind::joined : msg::EventKind::returned;
      if (before.incarnation != 0) event.subject = "restarted";
    } else if (command.is<msg::SetMode>() && after.mode != before.mode) {
      event.kind = msg::EventKind::mode;
      event.subject = wire::EnumNameMode(after.mode);
    } else {
      continue;
    }
    if (event.kind != msg::EventKind::mode) set_absent(after.id, false, applying);
    record(std::move(event), applying);
  }
  return answer;
}

std::optional<Payload> EventBook::pass_to_policy(const Payload& command, Applying& applying) {
  const std::uint64_t version = policy_.policy().version;
  std::optional<Payload> answer = policy_.apply(command, applying);
  if (const msg::Policy& after = policy_.policy(); after.version != version) {
    record({.kind = msg::EventKind::policy, .amount = after.version, .subject = after.applied_by},
           applying);
  }
  return answer;
}

std::optional<Payload> EventBook::pass_to_services(const Payload& command, Applying& applying) {
  const ServiceTable& table = services_.table();
  const auto under_way = moves_in(table);
  std::optional<Payload> answer = services_.apply(command, applying);
  if (!answer) return answer;
  record_arrivals(applying);
  for (const auto& [id, move] : under_way) {
    if (table.moves.contains(id)) continue;
    if (arrived(move, table) == nullptr) {
      record(event_of(msg::EventKind::put_back, move), applying);
    } else {
      arriving_[move.service] = move;
      applying.put(key_of(arriving_row, move.service), move);
    }
  }
  return answer;
}

/// A move waits until its gap is known, or can no longer become so.
void EventBook::record_arrivals(Applying& applying) {
  for (auto entry = arriving_.begin(); entry != arriving_.end();) {
    const msg::ServiceRecord* service = arrived(entry->second, services_.table());
    if (service != nullptr && service->gap_us < 0) {
      ++entry;
      continue;
    }
    msg::FleetEvent event = event_of(msg::EventKind::moved, entry->second);
    if (service != nullptr) event.amount = static_cast<std::uint64_t>(service->gap_us);
    record(std::move(event), applying);
    const msg::Key key = key_of(arriving_row, entry->first);
    applying.erase(key, key);
    entry = arriving_.erase(entry);
  }
}

}  // namespace mesh
