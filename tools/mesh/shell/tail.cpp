// Follows an actor's messages, a page at a time.
#include <sys/random.h>

#include <algorithm>
#include <ctime>

#include "shell/session.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration poll_pause = 100ms;
/// A tail whose end is not heard of lapses by itself.
constexpr Duration farewell_patience = 500ms;

std::string time_of_day(std::uint64_t wall_ms) {
  const auto seconds = static_cast<std::time_t>(wall_ms / 1000);
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  return fmt::format("{:02}:{:02}:{:02}.{:03}", parts.tm_hour, parts.tm_min, parts.tm_sec,
                     wall_ms % 1000);
}

std::string line_of(const ShellCall& call, const msg::ShellMessage& message) {
  const Session& session = call.session;
  if (call.wants_json()) {
    return to_json(Record{{"time_ms", message.wall_ms},
                          {"from", message.from},
                          {"from_member", session.name_of(message.from_member)},
                          {"to", message.to},
                          {"to_member", session.name_of(message.to_member)},
                          {"kind", message.kind_name},
                          {"text", message.text}});
  }
  const auto placed = [&](const std::string& actor, MemberId member) {
    return member == session.member() ? actor : actor + "@" + session.name_of(member);
  };
  return printable(fmt::format("{} {} -> {}  {}", time_of_day(message.wall_ms),
                               placed(message.from, message.from_member),
                               placed(message.to, message.to_member), message.text)) +
         "\n";
}

Result<Exit> follow(const ShellCall& call, msg::ShellTail request, std::int64_t count,
                    Duration length) {
  Console& console = call.session.console();
  std::optional<Instant> until;
  std::uint64_t dropped = 0;
  while (true) {
    const auto page = call.session.ask<msg::ShellTailed>(request);
    if (interrupted()) return Exit::interrupted;
    if (!page) return page.error();
    if (!until) {
      until = now() + length;
      console.note("following " + request.actor);
    } else if (page->began) {
      dropped = 0;
      console.warn("the tail lapsed and has begun again, so messages are missing");
    }
    for (const msg::ShellMessage& message : page->messages) {
      console.print(line_of(call, message));
      if (--count == 0) return Exit::success;
    }
    console.flush();
    if (page->dropped > dropped) {
      console.warn(counted(page->dropped - dropped, "message") + " came too fast to be kept");
    }
    dropped = page->dropped;
    request.seen = page->seen;
    if (page->ended) console.note(request.actor + " has ended");
    console.check_reader();
    if (page->ended || console.write_error() != 0 || now() >= *until) break;
    if (!page->more) nap(std::min<Duration>(poll_pause, *until - now()));
  }
  return Exit::success;
}

}  // namespace

Result<Exit> tail_actor(const ShellCall& call) {
  const auto count = call.arguments.number("count", INT64_MAX, 1);
  if (!count) return count.error();
  const auto length_ms = call.arguments.milliseconds("for", to_ms(forever));
  if (!length_ms) return length_ms.error();
  msg::ShellTail request{.actor = call.arguments.operands.front()};
  if (::getrandom(&request.session, sizeof request.session, 0) < 0) {
    return system_failure("cannot draw a random number");
  }
  Result<Exit> outcome = follow(call, request, *count, from_ms(*length_ms));
  Client& client = call.session.client();
  if (outcome && client.connected()) {
    call.session.console().flush();
    client.set_interruptible(false);
    static_cast<void>(call.session.ask<msg::Done>(msg::ShellTailEnd{.session = request.session},
                                                  farewell_patience));
  }
  return outcome;
}

}  // namespace mesh::cli
