// Takes the calls of a member's clients to their services, and repeats each until it is answered.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/relay.hpp"
#include "schema/api.hpp"
#include "schema/orders.hpp"
#include "services/alarm.hpp"
#include "services/spec.hpp"

namespace mesh {

class Switchboard final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(session_, view_, lines_, names_, bytes_, shares_, last_serial_, alarm_)

 private:
  struct Call {
    Asker asker;
    std::string user;
    Bytes bytes;
    Instant began;
    Duration patience{};
    /// Only these members can answer it.
    std::set<MemberId> sent_to;
    /// It stays until those before it are over too, so that the window bounds the service's record.
    bool over = false;

    MESH_STATE(asker, user, bytes, began, patience, sent_to, over)
  };

  /// One user's calls that are not over.
  struct Share {
    std::size_t calls = 0;
    std::size_t bytes = 0;

    MESH_STATE(calls, bytes)
  };

  /// All calls to one name.
  struct Line {
    std::optional<msg::ServiceRoute> route;
    std::map<std::uint64_t, Call> calls;
    /// Those up to this serial are on their way by the present route.
    std::uint64_t sent = 0;
    Instant retry_at;
    unsigned retries = 0;

    MESH_STATE(route, calls, sent, retry_at, retries)
  };

  void on(const msg::SwitchboardStart& start, Context& context);
  void on(msg::FleetView view, Context& context);
  /// It holds a CallService.
  void on(msg::Ask ask, Context& context);
  void on(msg::RoutedAnswer answer, Context& context);
  void on(const msg::ServiceGone& gone, Context& context);
  void on(const msg::ServiceRoute& route, Context& context);
  void on(const msg::Failure& failure, Context& context);
  void on(const msg::Tick& tick, Context& context);

  /// A user has at most half of the limits on open calls.
  bool is_at_share(const std::string& user) const;
  Line* line_asked_by(std::uint64_t tag);
  /// The question's tag is the serial of the line's newest call.
  void locate(const std::string& name, const Line& line, Context& context) const;
  void reroute(Line& line, const msg::ServiceRoute& route, Context& context);
  void transmit(Line& line, Context& context);
  void expire(const std::string& name, Line& line, Context& context);
  void finish(Call& call, const Payload& answer, Context& context);

  std::uint64_t session_ = 0;
  msg::FleetView view_;
  std::map<std::string, Line> lines_;
  /// Of the calls that their lines still hold.
  std::map<std::uint64_t, std::string> names_;
  std::size_t bytes_ = 0;
  std::map<std::string, Share> shares_;
  std::uint64_t last_serial_ = 0;
  Alarm alarm_;
};

}  // namespace mesh
