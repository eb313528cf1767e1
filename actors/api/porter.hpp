// Stands between the link and the desk for clients with a certificate: it lets in those whom the
// leader vouches for, asks again while they stay, and turns out the rest.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/error.hpp"
#include "base/relay.hpp"
#include "fleet/serials.hpp"
#include "schema/api.hpp"
#include "schema/clients.hpp"

namespace mesh {

struct PorterSettings {
  /// One read on the leader, for all of a member's clients. It bounds how long a revoked one stays.
  Duration recheck = 1s;
  /// For the leader's first word on a client, which then tries another member.
  Duration first_patience = 3s;
  /// How long that word holds. It outlasts an election after a leader's silent loss.
  Duration trust = 8s;
};

class Porter final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(sessions_, serials_, check_, checked_at_, ticking_)

 private:
  struct Session {
    std::string user;
    std::string key;
    /// It is turned out then, unless the leader has vouched for it again.
    Instant until;
    /// It was here when the latest check was made. An earlier answer says nothing of it.
    bool asked = false;
    bool welcomed = false;

    MESH_STATE(user, key, until, asked, welcomed)
  };

  void on(const msg::ClientArrived& arrival, Context& context);
  void on(const msg::ClientLeft& departure, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void check(Context& context);
  void on_checked(const msg::Answer& answer, Context& context);
  void judge(const msg::ClientStandings& standings, bool stale, Context& context);

  PorterSettings settings_;
  std::map<std::uint64_t, Session> sessions_;
  Serials serials_;
  /// The tag of the check that is under way, or 0.
  std::uint64_t check_ = 0;
  Instant checked_at_;
  bool ticking_ = false;
};

}  // namespace mesh
