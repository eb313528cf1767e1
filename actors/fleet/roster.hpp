// One member's view of the fleet: who belongs, who answers and who leads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "base/actor.hpp"
#include "fleet/leader_news.hpp"
#include "fleet/records.hpp"
#include "fleet/roster_rows.hpp"
#include "fleet/serials.hpp"
#include "schema/api.hpp"
#include "schema/net.hpp"

namespace mesh {

struct RosterSettings {
  /// Two wake-ups a second cost an idle member next to nothing.
  Duration beat = 500ms;
  /// Six heartbeats in a row, so that a busy host is not taken for a dead one.
  Duration loss_timeout = 3s;
  /// How many unwatched members are asked in each beat while no replica answers.
  std::size_t probes_per_beat = 8;
  /// A leader that is not ready yet becomes so within a commit.
  Duration announce_again = 20ms;
  /// How often in one beat an announcement is repeated that quickly.
  std::uint32_t quick_announcements = 5;

  /// Publishing costs a look at every member. So in a fleet of more than this, arrivals and losses
  /// that follow a publication closely wait for others, for a time that grows with the fleet.
  std::size_t large_fleet = 100;
  Duration arrival_wait_per_member = 1ms;
  Duration loss_wait_per_member = 50us;
  /// Well below the loss timeout, within which a new member's peers must come to know it.
  Duration longest_wait = 1s;
};

/// Two members watch each other if either holds a seat, so the others pay for at most seven peers.
class Roster final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(fleet_, self_, records_, leader_news_, rows_, peers_, actor_keys_, last_probed_,
             loaded_, link_exited_, publish_due_, published_, peers_stale_, pulled_this_beat_,
             announcement_refused_, quick_announcements_, subscribers_, told_view_, told_link_,
             told_replica_, told_followers_)

 private:
  enum class Alarm : std::uint8_t { beat, publish, announce };

  /// A watched member, or this one.
  struct Peer {
    msg::Presence presence = msg::Presence::unknown;
    std::uint64_t actor = 0;
    std::uint64_t incarnation = 0;
    /// Counted only until it is first heard; from then on its member actor counts.
    std::uint32_t silent_beats = 0;

    MESH_STATE(presence, actor, incarnation, silent_beats)
  };

  void on(msg::RosterStart start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(msg::Leadership leadership, Context& context);
  void on(const msg::RosterHeartbeat& heartbeat, Context& context);
  void on(const msg::PeerConnected& connected, Context& context);
  void on(const msg::PeerRefused& refused, Context& context);
  void on(const msg::RosterPull& pull, Context& context);
  void on(msg::RosterRecords update, Context& context);
  void on(const msg::Rows& rows, Context& context);
  void on(const msg::Done& done, Context& context);
  void on(const msg::Failure& refusal, Context& context);
  void on(const msg::NotLeader& refusal, Context& context);
  void on(const msg::WatchFleet& request, Context& context);
  void on(const msg::MembersQuery& query, Context& context);

  // Presence, in roster_presence.cpp.
  void beat(Context& context);
  void probe(const Payload& heartbeat, Context& context);
  void choose_peers(Context& context);
  bool hear(MemberId id, std::uint64_t incarnation, Context& context);
  void revive(MemberId id, std::uint64_t incarnation, Context& context);
  void lose(MemberId id, std::string_view why, Context& context);
  msg::RosterHeartbeat own_heartbeat(bool reply) const;
  std::uint32_t loss_beats() const;

  void changed(Context& context, Duration wait_per_member = {});
  bool is_large() const { return records_.all().size() > settings_.large_fleet; }
  bool is_arrival(const msg::MemberRecord& record) const;
  void publish(Context& context);
  void tell_link(Context& context);
  void tell_replica(Context& context);
  void tell_followers(Context& context);
  void greet_new_link(Context& context);
  void announce(Context& context);
  void save(Context& context);
  MemberId leader() const;
  msg::FleetView view() const;

  RosterSettings settings_;
  std::string fleet_;
  msg::MemberRecord self_;
  Records records_;
  LeaderNews leader_news_;
  RosterRows rows_;
  std::map<MemberId, Peer> peers_;
  Serials actor_keys_;
  MemberId last_probed_ = MemberId::none;

  bool loaded_ = false;
  bool link_exited_ = false;
  std::optional<Instant> publish_due_;
  Instant published_;
  /// Members have arrived since the peers were chosen.
  bool peers_stale_ = false;
  bool pulled_this_beat_ = false;
  bool announcement_refused_ = false;
  std::uint32_t quick_announcements_ = 0;

  /// For each subscriber, whether an actor at its address has exited since it asked.
  std::map<Address, bool> subscribers_;

  // What was last said, so that only changes are sent.
  msg::FleetView told_view_;
  msg::LinkPeers told_link_;
  msg::Candidates told_replica_;
  msg::RosterHeartbeat told_followers_;
};

}  // namespace mesh
