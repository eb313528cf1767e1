// `events`: the latest of the event book, and with -f each new one.
#include "commands/events.hpp"

#include <algorithm>

#include "show/local_time.hpp"
#include "show/text.hpp"
#include "watch/event_records.hpp"

namespace mesh::cli {
namespace {

constexpr Duration follow_period = 250ms;
/// With its heading, it fits a terminal of 24 lines.
constexpr std::int64_t default_count = 20;

/// Prints each event once and in order. Its columns are fixed, since later rows are not known yet.
class EventPrinter {
 public:
  EventPrinter(const Invocation& call, std::uint64_t after) : call_(call), printed_(after) {}

  /// Up to the serial `through`, or to the newest. JSON that is not followed waits for `finish`.
  Result<> print_through(std::uint64_t through) {
    while (printed_ < through && call_.console.write_error() == 0) {
      const auto page = call_.client.ask<msg::FleetEvents>(msg::EventsQuery{
          .after = printed_,
          .limit =
              static_cast<std::uint32_t>(std::min<std::uint64_t>(through - printed_, UINT32_MAX))});
      if (!page) return page.error();
      // A replica that answers without a leader may only lag.
      if (page->last < printed_ && !call_.client.stale()) {
        call_.console.note("the fleet's history has begun anew; it follows from its start");
        printed_ = page->first - std::min<std::uint64_t>(page->first, 1);
        continue;
      }
      for (const msg::FleetEvent& event : page->events) print(event, *page);
      if (page->events.empty() || printed_ >= page->last) break;
    }
    call_.console.flush();
    return {};
  }

  void finish() {
    if (call_.wants_json()) call_.show(std::move(held_), {});
  }

 private:
  void print(const msg::FleetEvent& event, const msg::FleetEvents& page) {
    if (event.serial > printed_ + 1) {
      call_.console.note(fmt::format("missed {}, which the fleet no longer keeps",
                                     counted(event.serial - printed_ - 1, "event")));
    }
    printed_ = event.serial;
    Record record = event_record(event, page);
    if (!call_.wants_json()) {
      if (!std::exchange(headed_, true)) print_row("TIME", "KIND", "EVENT");
      print_row(local_time(event.wall_ms, true), wire::EnumNameEventKind(event.kind),
                std::get<std::string>(record.back().value));
    } else if (call_.arguments.has("follow")) {
      call_.show(std::move(record));
    } else {
      held_.push_back(std::move(record));
    }
  }

  void print_row(std::string_view time, std::string_view kind, std::string_view text) const {
    call_.console.print(fmt::format("{:<19}  {:<8}  {}\n", time, kind, printable(text)));
  }

  const Invocation& call_;
  std::uint64_t printed_;
  bool headed_ = false;
  Records held_;
};

/// A member that has gone for good ends it. A fleet that has no leader for now does not.
Result<Exit> follow(const Invocation& call, EventPrinter& printer) {
  bool told = false;
  while (call.console.write_error() == 0) {
    const Result<> printed = printer.print_through(UINT64_MAX);
    if (!printed) {
      if (printed.error().fault != Fault::unavailable || !call.client.connected()) {
        return printed.error();
      }
      if (!told) call.console.note("still following, but " + printed.error().message);
    }
    told = !printed;
    call.console.check_reader();
    nap(follow_period);
  }
  return Exit::success;
}

Result<Exit> events(const Invocation& call) {
  const auto count = call.arguments.number("last", default_count, 0);
  if (!count) return count.error();
  const auto span = call.client.ask<msg::FleetEvents>(msg::EventsQuery{});
  if (!span) return span.error();
  const std::uint64_t kept = span->last == 0 ? 0 : span->last - span->first + 1;
  EventPrinter printer(call, span->last - std::min(kept, static_cast<std::uint64_t>(*count)));
  if (call.arguments.has("follow")) return follow(call, printer);
  if (const auto printed = printer.print_through(span->last); !printed) return printed.error();
  printer.finish();
  return Exit::success;
}

}  // namespace

std::vector<Command> event_commands() {
  return {{{.name = "events",
            .summary = "Show the fleet's recent history",
            .options = {{"follow", "", "Go on to print each new event", 'f'},
                        {"last", "N", "Begin with the latest N events (default: 20)", 'n'},
                        json_option},
            .examples = {"mesh events", "mesh events -n 200", "mesh events -f --json"}},
           events}};
}

}  // namespace mesh::cli
