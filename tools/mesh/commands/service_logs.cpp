// `logs SERVICE`: what each of a service's copies wrote, from the members that they ran on.
#include <map>

#include "base/units.hpp"
#include "commands/services.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration follow_period = 100ms;
constexpr Duration member_patience = 5s;
/// A member that did not answer would otherwise hold up every look for its whole patience.
constexpr Duration unreached_pause = 10s;
/// More than a member keeps, so only a service that writes without end is cut off by it.
constexpr int pages_at_a_look = 256;

class OutputReader {
 public:
  explicit OutputReader(const Invocation& call)
      : call_(call), stream_(call.arguments.has("stderr") ? msg::Stream::err : msg::Stream::out) {}

  /// Prints what is new, oldest copy first. False if the present copy's member is out of reach.
  bool look(const msg::ServiceView& service, const Fleet& fleet) {
    bool reached = true;
    std::map<msg::InstanceId, Copy> copies;
    for (const msg::Home& home : service.homes) {
      Copy& copy = copies[home.instance()] = copies_[home.instance()];
      if (now() < copy.retry_at) continue;
      const auto printed = print_news(home, fleet, copy);
      if (printed) continue;
      if (home.member() == service.member) reached = false;
      if (std::exchange(copy.retry_at, now() + unreached_pause) != Instant{}) continue;
      call_.console.note(fmt::format("cannot read what {} wrote on {}: {}", service.name,
                                     fleet.name_of(home.member()), printed.error().message));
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

  Result<> print_news(const msg::Home& home, const Fleet& fleet, Copy& copy) {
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
        call_.console.print(to_json(piece_of(home, *member, copy.offset, text)));
      } else {
        call_.console.print(text);
      }
      copy.offset += text.size();
    }
    return {};
  }

  Record piece_of(const msg::Home& home, const Member& member, std::uint64_t offset,
                  std::string_view text) const {
    const std::string name = fmt::format("std{}", wire::EnumNameStream(stream_));
    Record piece{{"service", call_.arguments.operands.front()},
                 {"member", member.record.name},
                 {"copy", raw(home.instance())},
                 {"offset", offset},
                 {name, std::string{text}}};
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
    if (call.arguments.has("item") || call.arguments.has("tag")) {
      return bad_input("--item and --tag are for jobs, and {} is a service; leave them out", name);
    }
    const auto fleet = read_fleet(call.client);
    if (!fleet) return fleet.error();
    const bool reached = reader.look(*service, *fleet);
    if (!call.arguments.has("follow")) return reached ? Exit::success : Exit::failed;
    if (service->state == msg::ServiceState::stopped) break;
    call.console.check_reader();
    nap(follow_period);
  }
  return Exit::success;
}

}  // namespace mesh::cli
