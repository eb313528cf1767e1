// Reads a page of the event book, and puts each event into words.
#include <algorithm>

#include "show/local_time.hpp"
#include "show/text.hpp"
#include "watch/event_records.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {
namespace {

using msg::EventKind;

std::string name_in(const msg::FleetEvents& page, MemberId id) {
  if (id == MemberId::none) return {};
  const auto found = std::find_if(page.members.begin(), page.members.end(),
                                  [&](const msg::EventMember& one) { return one.id == id; });
  return found == page.members.end() ? fmt::format("member {}", raw(id)) : found->name;
}

double gap_ms(const msg::FleetEvent& event) {
  return static_cast<double>(event.amount) / 1000;
}

/// A burst of steals or expiries may be merged across jobs.
std::string job_of(const msg::FleetEvent& event) {
  return event.job == JobId::none ? "several jobs" : fmt::format("job {}", raw(event.job));
}

std::string mode_sentence(const std::string& member, const std::string& mode) {
  if (mode == "open") return member + " was uncordoned";
  return member + (mode == "draining" ? " began to drain" : " was cordoned");
}

std::string steal_sentence(const msg::FleetEvent& event, const std::string& victim,
                           const std::string& thief) {
  std::string text = fmt::format("{} took {} of {}", thief.empty() ? "idle members" : thief,
                                 counted(event.amount, "item"), job_of(event));
  if (!victim.empty()) text += " from " + victim;
  if (event.times > 1) text += ", in " + counted(event.times, "steal");
  return text;
}

std::string expiry_sentence(const msg::FleetEvent& event, const std::string& holder) {
  std::string text =
      fmt::format("{} of {} expired", event.times > 1 ? counted(event.times, "lease") : "a lease",
                  job_of(event));
  if (!holder.empty()) text += " on " + holder;
  if (event.amount != 0) text += ", with " + counted(event.amount, "item");
  return text;
}

std::string sentence(const msg::FleetEvent& event, const std::string& member,
                     const std::string& other) {
  switch (event.kind) {
    case EventKind::joined:
      return member + " joined the fleet";
    case EventKind::returned:
      return member + (event.subject.empty() ? " is back in touch" : " is back after a restart");
    case EventKind::lost:
      return member + " was lost";
    case EventKind::removed:
      return member + " was removed from the fleet";
    case EventKind::mode:
      return mode_sentence(member, event.subject);
    case EventKind::elected:
      return fmt::format("{} was elected leader for term {}", member, event.amount);
    case EventKind::stolen:
      return steal_sentence(event, member, other);
    case EventKind::expired:
      return expiry_sentence(event, member);
    case EventKind::moved:
      return fmt::format(
          "{} moved from {} to {}{}", event.subject, member, other,
          event.amount == 0 ? "" : fmt::format(", with a gap of {:.1f} ms", gap_ms(event)));
    case EventKind::put_back:
      return fmt::format("{} stays on {}: its move to {} was put back", event.subject, member,
                         other);
    case EventKind::policy:
      return fmt::format("{} changed the policy, to version {}",
                         event.subject.empty() ? "an administrator" : event.subject, event.amount);
  }
  return "an event that only a newer mesh can show";
}

Value or_null(const std::string& text) {
  return text.empty() ? Value{} : Value{text};
}

}  // namespace

Record event_record(const msg::FleetEvent& event, const msg::FleetEvents& page) {
  const std::string member = name_in(page, event.member);
  const std::string other = name_in(page, event.other);
  const bool moved = event.kind == EventKind::moved;
  const bool of_service = moved || event.kind == EventKind::put_back;
  return {{"serial", event.serial},
          {"time_ms", event.wall_ms, local_time(event.wall_ms, true)},
          {"kind", std::string{wire::EnumNameEventKind(event.kind)}},
          {"member", or_null(member)},
          {"other", or_null(other)},
          {"job", event.job == JobId::none ? Value{} : Value{raw(event.job)}},
          {"service", of_service ? Value{event.subject} : Value{}},
          {"gap_ms", moved && event.amount != 0 ? Value{gap_ms(event)} : Value{}},
          {"times", event.times},
          {"text", sentence(event, member, other)}};
}

Result<Record> read_events(const Reading& from, const EventPage& page) {
  const auto found = from.client.ask<msg::FleetEvents>(msg::EventsQuery{
      .after = page.after.value_or(0),
      .limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(page.limit, UINT32_MAX)),
      .newest = !page.after});
  if (!found) return found.error();
  Records events;
  for (const msg::FleetEvent& event : found->events) events.push_back(event_record(event, *found));
  return Record{{"first", found->first}, {"last", found->last}, {"events", std::move(events)}};
}

}  // namespace mesh::cli
