// `logs SERVICE`: what each of a service's copies wrote, from the members that they ran on.
#include <algorithm>
#include <map>

#include "base/units.hpp"
#include "commands/services.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration log_follow_period = 100ms;
constexpr Duration member_patience = 5s;
/// A member that did not answer would otherwise hold up every look for its whole patience.
constexpr Duration unreached_pause = 10s;
/// More than a member keeps, so only a service that writes without end is cut off by it.
constexpr int pages_at_a_look = 256;

/// A rank's line that is longer than this is cut, so as not to hold back its output.
constexpr std::size_t longest_held_line = 64U << 10U;

/// One copy's output.
struct Source {
  msg::Home home;
  std::optional<std::uint64_t> rank;
  /// It is on the member where the service, or that rank, is now.
  bool is_present = false;
  bool may_grow = false;
};

/// Oldest copy first, so a lockstep group's come by epoch and then by rank.
Result<std::vector<Source>> sources_of(const msg::ServiceView& service,
                                       const Arguments& arguments) {
  std::vector<Source> sources;
  if (service.lockstep.empty()) {
    if (arguments.has("item") || arguments.has("tag")) {
      return bad_input(
          "--item and --tag are for jobs and lockstep groups, and {} is neither; leave them out",
          service.name);
    }
    for (const msg::Home& home : service.homes) {
      sources.push_back({.home = home, .is_present = home.member() == service.member});
    }
    return sources;
  }
  const auto& ranks = service.lockstep.front().ranks;
  const auto only = arguments.number("item", -1, 0, std::ssize(ranks) - 1);
  if (!only) return only.error();
  for (std::uint64_t rank = 0; rank < ranks.size(); ++rank) {
    if (*only >= 0 && static_cast<std::uint64_t>(*only) != rank) continue;
    for (const msg::Home& home : ranks[rank].homes) {
      const bool is_present = home.member() == ranks[rank].member;
      sources.push_back({home, rank, is_present, is_present && &home == &ranks[rank].homes.back()});
    }
  }
  std::sort(sources.begin(), sources.end(), [](const Source& one, const Source& other) {
    return one.home.instance() < other.home.instance();
  });
  return sources;
}

class OutputReader {
 public:
  explicit OutputReader(const Invocation& call)
      : call_(call), stream_(call.arguments.has("stderr") ? msg::Stream::err : msg::Stream::out) {}

  /// Prints what is new, oldest copy first. False if a present copy's member is out of reach.
  bool look(const std::vector<Source>& sources, const Fleet& fleet) {
    bool reached = true;
    std::map<msg::InstanceId, Copy> copies;
    for (const Source& source : sources) {
      const msg::Home& home = source.home;
      Copy& copy = copies[home.instance()] = copies_[home.instance()];
      if (now() < copy.retry_at) continue;
      const auto printed = print_news(source, fleet, copy);
      if (printed) continue;
      if (source.is_present) reached = false;
      if (std::exchange(copy.retry_at, now() + unreached_pause) != Instant{}) continue;
      call_.console.note(fmt::format("cannot read what {} wrote on {}: {}",
                                     call_.arguments.operands.front(), fleet.name_of(home.member()),
                                     printed.error().message));
    }
    copies_ = std::move(copies);
    call_.console.flush();
    return reached;
  }

 private:
  struct Copy {
    std::uint64_t offset = 0;
    Instant retry_at;
  };

  Result<> print_news(const Source& source, const Fleet& fleet, Copy& copy) {
    const msg::Home& home = source.home;
    const Member* member = fleet.find(home.member());
    if (member == nullptr) return unavailable("the member has been removed");
    if (!member->reachable()) return unavailable("the member is {}", member->state());
    for (int page = 0; page < pages_at_a_look && call_.console.write_error() == 0; ++page) {
      const auto output = call_.client.ask<msg::ServiceOutput>(
          msg::ServiceOutputQuery{
              .instance = home.instance(), .stream = stream_, .offset = copy.offset},
          {.member = home.member(), .patience = member_patience});
      if (!output) return output.error();
      if (output->offset > copy.offset) {
        call_.console.note(fmt::format("{} of older output on {} has been dropped",
                                       format_size(output->offset - copy.offset),
                                       member->record.name));
        copy.offset = output->offset;
      }
      if (output->bytes.empty()) break;
      std::string_view text = as_text(output->bytes);
      if (call_.wants_json()) {
        text = whole_characters(text);
        call_.console.print(to_json(piece_of(source, *member, copy.offset, text)));
      } else if (source.rank && (call_.arguments.has("tag") || !call_.arguments.has("item"))) {
        text = whole_lines(source, text);
        if (text.empty()) break;
        print_lines(*source.rank, text);
      } else {
        call_.console.print(text);
      }
      copy.offset += text.size();
    }
    return {};
  }

  /// So that no rank's line is mixed into another's. One that may yet be finished waits.
  std::string_view whole_lines(const Source& source, std::string_view text) const {
    const std::size_t end = text.rfind('\n');
    if (end != std::string_view::npos) return text.substr(0, end + 1);
    const bool waits =
        source.may_grow && call_.arguments.has("follow") && text.size() < longest_held_line;
    return waits ? std::string_view{} : text;
  }

  void print_lines(std::uint64_t rank, std::string_view text) const {
    const std::string tag = call_.arguments.has("tag") ? fmt::format("{}\t", rank) : "";
    while (!text.empty()) {
      const std::string_view line = text.substr(0, text.find('\n'));
      call_.console.print(fmt::format("{}{}\n", tag, line));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
  }

  Record piece_of(const Source& source, const Member& member, std::uint64_t offset,
                  std::string_view text) const {
    const std::string name = fmt::format("std{}", wire::EnumNameStream(stream_));
    Record piece{{"service", call_.arguments.operands.front()},
                 {"member", member.record.name},
                 {"copy", raw(source.home.instance())},
                 {"offset", offset},
                 {name, std::string{text}}};
    if (source.rank) piece.push_back({"rank", *source.rank});
    if (!is_utf8(text)) piece.push_back({name + "_hex", to_hex(text)});
    return piece;
  }

  const Invocation& call_;
  msg::Stream stream_;
  std::map<msg::InstanceId, Copy> copies_;
};

}  // namespace

Result<Exit> service_logs(const Invocation& call) {
  const std::string& name = call.arguments.operands.front();
  OutputReader reader(call);
  for (bool first = true; call.console.write_error() == 0; first = false) {
    const auto service =
        view_service(call.client, {.name = name}, {.outwait_stale_refusal = !first});
    // It has been purged while it was followed.
    if (!service && !first && is_refusal(service.error())) break;
    if (!service) return service.error();
    const auto sources = sources_of(*service, call.arguments);
    if (!sources) return sources.error();
    const auto fleet = read_fleet(call.client);
    if (!fleet) return fleet.error();
    const bool reached = reader.look(*sources, *fleet);
    if (!call.arguments.has("follow")) return reached ? Exit::success : Exit::failed;
    if (service->state == msg::ServiceState::stopped) break;
    call.console.check_reader();
    nap(log_follow_period);
  }
  return Exit::success;
}

}  // namespace mesh::cli
