// Takes a client's request to whoever can answer it, and asks again until somebody has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/caller.hpp"
#include "api/desk_load.hpp"
#include "api/route.hpp"
#include "api/status.hpp"
#include "base/relay.hpp"
#include "fleet/serials.hpp"

namespace mesh {

struct DeskSettings {
  /// After this a request fails as unavailable. Blob requests end by their own rules.
  Duration patience = 10s;
  /// For a member that is not watched from here, silence is the only sign of its loss.
  Duration unwatched_patience = 4s;
  /// An election ends well within this, so reads turn stale only when there is real trouble.
  Duration stale_after = 1s;
  /// Mail may be lost. The wait doubles each time, so that a slow leader is not buried.
  Duration silence = 1s;
  /// A dispatcher starts a moment after its leader, and mail that comes before it is dropped.
  Duration dispatcher_silence = 200ms;
  /// The first wait after a refusal. It doubles up to `longest_refusal_wait`.
  Duration refusal_wait = 2ms;
  Duration longest_refusal_wait = 250ms;
  /// A member that has just started is given this long to find its leader and to be registered,
  /// before its status or the member list is shown without that.
  Duration settling = 1s;
  /// How long a status waits for its parts.
  Duration status_patience = 1s;
  /// How many times in one idle period the jobs and services are looked at.
  int idle_checks = 10;
};

class Desk final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(process_, view_, started_, leaderless_since_, requests_, load_, serials_, alarm_,
             last_busy_, maybe_had_work_)

 private:
  struct Request {
    /// Has no role when the desk itself asks.
    Asker asker;
    Caller caller;
    Routing routing;
    /// The whole Ask, while that awaits a view.
    Payload payload;
    std::uint64_t id = 0;
    MemberId member = MemberId::none;
    /// The members that it has been sent to. Only they can answer it.
    std::set<MemberId> asked;
    Instant deadline;
    /// When it is next looked at.
    Instant due;
    unsigned tries = 0;
    unsigned refusals = 0;
    /// It has not been sent, for want of something that a view will bring.
    bool parked = false;
    std::string last_refusal;
    StatusParts parts;
    /// One element while the payload is a MayAsk: where the request inside goes if it may.
    std::vector<Routing> awaited;

    MESH_STATE(asker, caller, routing, payload, id, member, asked, deadline, due, tries, refusals,
               parked, last_refusal, parts, awaited)
  };
  using Requests = std::map<std::uint64_t, Request>;

  void on(const msg::DeskStart& start, Context& context);
  void on(msg::FleetView view, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on_answer(const Payload& answer, bool stale, Context& context);

  // desk_door.cpp
  void on(msg::Ask ask, Context& context);
  /// Whether it cannot be judged until a view says if this member is a worker.
  bool awaits_view(const Caller& claimed, const Context& context) const;
  /// Takes an Ask that has waited for that, if the view has come.
  void resume(std::uint64_t serial, Context& context);
  void take(msg::Ask ask, const Asker& asker, Context& context);
  Result<Request> read_request(msg::Ask ask, const Asker& asker, const Context& context) const;
  Result<Caller> caller_of(const msg::Ask& ask, const Address& sender,
                           const Context& context) const;
  /// Whether only a replica can say that it is allowed, and none would otherwise be asked.
  bool needs_permit(const Request& request, const Context& context) const;
  /// Whether this member is a worker, and must ask another's desk.
  bool relays(const Request& request, const Context& context) const;
  void ask_permit(Request request, Context& context);
  void on_permit(Request request, Context& context);
  void carry_out(Request request, Context& context);
  void open_if_room(Request request, Context& context);

  static msg::Answer wrap(const Payload& answer, bool stale = false);
  void open(Request request, Context& context);
  void advance(std::uint64_t serial, Context& context);
  void ask_leader(std::uint64_t serial, Request& request, Context& context);
  void ask_replica(std::uint64_t serial, Request& request, Context& context);
  void read_at(MemberId member, bool stale, std::uint64_t serial, Request& request,
               Context& context);
  void ask_member(std::uint64_t serial, Request& request, Context& context);
  void ask_status(std::uint64_t serial, Request& request, Context& context);
  static void send(Request& request, Address to, Payload payload, std::uint64_t tag,
                   Context& context);
  void await_answer(Request& request, Context& context);
  void park(Request& request, Instant until, Context& context);
  void look_again(Request& request, Instant when, Context& context);
  void finish(std::uint64_t serial, const Payload& answer, bool stale, Context& context);
  Payload give_up(const Request& request, const Context& context) const;
  bool settling(const Context& context) const;

  void check_idle(Context& context);
  void on_active_work(const Payload& answer, Context& context);

  DeskSettings settings_;
  msg::DeskStart process_;
  msg::FleetView view_;
  Instant started_;
  Instant leaderless_since_;
  Requests requests_;
  DeskLoad load_;
  Serials serials_;
  /// The earliest timer that is set for the requests.
  Instant alarm_ = Instant::max();

  Instant last_busy_;
  /// A job or a service may have been running at some time since the last look.
  bool maybe_had_work_ = false;
};

}  // namespace mesh
