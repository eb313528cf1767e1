// Takes the leader's notes, numbers and ages the events, and answers with pages of them.
#include "events/event_book.hpp"

#include <algorithm>

#include "base/state_walk.hpp"
#include "fleet/register.hpp"

namespace mesh {
namespace {

constexpr std::size_t kinds = std::size_t{raw(msg::EventKind::MAX)} + 1;

}  // namespace

EventBook::EventBook(Register& members, ServiceBook& services, PolicyBook& policy)
    : members_(members), services_(services), policy_(policy) {}

bool EventBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

void EventBook::clear() {
  counters_ = {};
  events_.clear();
  absent_.clear();
  arriving_.clear();
}

bool EventBook::restore(const msg::Row& row) {
  if (row.key.a() == counters_row) {
    const auto counters = decode<msg::EventCounters>(row.value);
    if (counters) counters_ = *counters;
    return counters.has_value();
  }
  if (row.key.a() == absent_row) {
    const auto absent = decode<msg::AbsentMember>(row.value);
    return absent && absent_.insert(absent->member).second;
  }
  if (row.key.a() == arriving_row) {
    const auto move = decode<msg::UnrecordedMove>(row.value);
    return move && arriving_.emplace(move->service, *move).second;
  }
  if (row.key == pack_key(row.key.b())) {
    auto pack = decode<msg::FleetEvents>(row.value);
    return pack && std::ranges::all_of(pack->events, [this](msg::FleetEvent& event) {
             return restore_event(std::move(event));
           });
  }
  auto event = decode<msg::FleetEvent>(row.value);
  return event && restore_event(std::move(*event));
}

bool EventBook::restore_event(msg::FleetEvent event) {
  if (!events_.empty() && event.serial != events_.back().serial + 1) return false;
  keep(std::move(event));
  return true;
}

void EventBook::keep(msg::FleetEvent event) {
  events_.push_back(std::move(event));
  if (events_.size() > EventLimits::kept) events_.pop_front();
}

std::optional<Payload> EventBook::apply(const Payload& command, Applying& applying) {
  const std::uint64_t last = counters_.last;
  std::optional<Payload> answer;
  if (const auto note = command.as<msg::NoteEvents>()) {
    if (note->term == applying.term) take(*note, applying);
    answer = msg::Done{};
  }
  if (!answer) answer = pass_to_services(command, applying);
  if (!answer) answer = pass_to_policy(command, applying);
  if (!answer) answer = pass_to_register(command, applying);
  if (counters_.last != last) applying.put(key_of(counters_row), counters_);
  return answer;
}

/// The counters change only together with an event, which is when they are stored.
void EventBook::take(const msg::NoteEvents& note, Applying& applying) {
  for (const msg::FleetEvent& event : note.events) {
    switch (event.kind) {
      case msg::EventKind::elected:
        if (note.term <= counters_.elected) break;
        counters_.elected = note.term;
        record({.kind = event.kind, .member = event.member, .amount = raw(note.term)}, applying);
        break;
      case msg::EventKind::lost:
      case msg::EventKind::returned:
        take_presence(event, applying);
        break;
      case msg::EventKind::stolen:
      case msg::EventKind::expired:
        record(event, applying);
        break;
      default:
        // The other kinds follow from their commands alone.
        break;
    }
  }
}

/// Only the announced incarnation counts. A later one's announcement is its return.
void EventBook::take_presence(const msg::FleetEvent& event, Applying& applying) {
  const msg::MemberRecord* member = members_.records().find(event.member);
  if (member == nullptr || member->removed || member->incarnation == 0 ||
      member->incarnation != event.amount) {
    return;
  }
  if (set_absent(event.member, event.kind == msg::EventKind::lost, applying)) {
    record({.kind = event.kind, .member = event.member, .amount = event.amount}, applying);
  }
}

bool EventBook::set_absent(MemberId member, bool absent, Applying& applying) {
  if (absent_.contains(member) == absent) return false;
  const msg::Key key = key_of(absent_row, raw(member));
  if (absent) {
    absent_.insert(member);
    applying.put(key, msg::AbsentMember{.member = member});
  } else {
    absent_.erase(member);
    applying.erase(key, key);
  }
  return true;
}

void EventBook::record(msg::FleetEvent event, Applying& applying) {
  event.serial = ++counters_.last;
  event.wall_ms = applying.wall_ms;
  event.times = std::max<std::uint64_t>(event.times, 1);
  event.subject.resize(std::min(event.subject.size(), EventLimits::subject_bytes));
  counters_.totals.resize(kinds);
  counters_.totals.at(raw(event.kind)) += event.times;
  if (event.kind == msg::EventKind::moved && event.amount != 0) {
    counters_.gaps_us += event.amount;
    counters_.last_gap_us = event.amount;
  }
  keep(std::move(event));
  if (counters_.last % EventLimits::packed == 0) {
    pack_newest(applying);
  } else {
    applying.put(key_of(event_row, counters_.last), events_.back());
  }
}

/// The oldest pack's row goes with the last of its events.
void EventBook::pack_newest(Applying& applying) const {
  static_assert(EventLimits::kept % EventLimits::packed == 0);
  const std::uint64_t last = counters_.last;
  const auto count = static_cast<std::ptrdiff_t>(std::min(events_.size(), EventLimits::packed));
  msg::FleetEvents pack;
  pack.events.assign(events_.end() - count, events_.end());
  applying.erase(key_of(event_row, pack.events.front().serial), key_of(event_row, last));
  applying.put(pack_key(last), pack);
  if (last > EventLimits::kept)
    applying.erase(key_of(event_row), pack_key(last - EventLimits::kept));
}

bool EventBook::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                       Context& context) {
  const auto query = message.as<msg::EventsQuery>();
  if (query) context.answer(asker, page(*query));
  return query.has_value();
}

msg::FleetEvents EventBook::page(const msg::EventsQuery& query) const {
  msg::FleetEvents found{.first = events_.empty() ? 0 : events_.front().serial,
                         .last = counters_.last,
                         .totals = counters_.totals,
                         .gaps_us = counters_.gaps_us,
                         .last_gap_us = counters_.last_gap_us};
  found.totals.resize(kinds);
  const auto later =
      std::partition_point(events_.begin(), events_.end(),
                           [&](const msg::FleetEvent& one) { return one.serial <= query.after; });
  const auto count =
      std::min<std::ptrdiff_t>({events_.end() - later, query.limit, EventLimits::page});
  const auto from = query.newest ? events_.end() - count : later;
  found.events.assign(from, from + count);
  std::set<MemberId> named;
  for (const msg::FleetEvent& event : found.events) named.insert({event.member, event.other});
  for (const MemberId id : named) {
    if (const msg::MemberRecord* member = members_.records().find(id)) {
      found.members.push_back({.id = id, .name = member->name});
    }
  }
  return found;
}

}  // namespace mesh
