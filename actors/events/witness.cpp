// Turns the roster's views into notes, and repeats each until the replica has taken it.
#include "events/witness.hpp"

#include <algorithm>
#include <utility>

namespace mesh {
namespace {

std::optional<msg::FleetEvent> presence_of(const msg::MemberView& member) {
  const msg::MemberRecord& record = member.record.front();
  if (member.presence == msg::Presence::unknown || record.incarnation == 0) return std::nullopt;
  if (member.presence == msg::Presence::lost) {
    return {{.kind = msg::EventKind::lost, .member = record.id, .amount = record.incarnation}};
  }
  return {{.kind = msg::EventKind::returned, .member = record.id, .amount = member.incarnation}};
}

}  // namespace

void Witness::start(Term term, Context& context) {
  term_ = term;
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Witness::receive(const Payload& mail, Context& context) {
  dispatch<msg::FleetView, msg::Done, msg::Failure, msg::NotLeader, msg::Tick>(
      mail, [&](const auto& message) { on(message, context); });
}

void Witness::on(const msg::FleetView& fleet, Context& context) {
  const MemberId self = context.self().member;
  for (const msg::MemberView& member : fleet.members) {
    const auto event = presence_of(member);
    if (!event || std::exchange(seen_[event->member], *event) == *event) continue;
    std::erase_if(untold_, [&](const msg::FleetEvent& earlier) {
      return earlier.member == event->member && earlier.kind == event->kind;
    });
    untold_.push_back(*event);
  }
  // A founder's joining comes before its election.
  if (seen_.contains(self) && !std::exchange(election_seen_, true)) {
    untold_.push_back({.kind = msg::EventKind::elected, .member = self});
  }
  tell_news(context);
}

void Witness::on(const msg::Done& /*done*/, Context& context) {
  telling_.clear();
  tell_news(context);
}

void Witness::on(const msg::Failure& /*refusal*/, Context& context) const {
  context.after(settings_.retry, msg::Tick{});
}

void Witness::on(const msg::NotLeader& /*refusal*/, Context& context) const {
  context.after(settings_.retry, msg::Tick{});
}

void Witness::on(const msg::Tick& /*tick*/, Context& context) const {
  propose(context);
}

void Witness::tell_news(Context& context) {
  if (!telling_.empty()) return;
  telling_ = std::exchange(untold_, {});
  propose(context);
}

void Witness::propose(Context& context) const {
  if (telling_.empty()) return;
  const Payload note = msg::NoteEvents{.term = term_, .events = telling_};
  context.send(local(Role::replica), msg::Propose{.kind = note.kind(), .body = note.copy()});
}

}  // namespace mesh
