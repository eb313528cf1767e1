// The part of a leader that notes its election, and the members that it loses and hears again.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "schema/consensus.hpp"
#include "schema/events.hpp"
#include "schema/fleet.hpp"

namespace mesh {

struct WitnessSettings {
  /// A leader refuses a note while it hands over or its disk is in trouble, and neither is brief.
  Duration retry = 500ms;
};

/// It starts by noting all that it sees, and the event book drops what an earlier leader has noted.
/// After that it speaks only of changes, with one note under way at a time.
class Witness {
 public:
  void start(Term term, Context& context);
  void receive(const Payload& mail, Context& context);

  MESH_STATE(term_, seen_, untold_, telling_, election_seen_)

 private:
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::Done& done, Context& context);
  void on(const msg::Failure& refusal, Context& context) const;
  void on(const msg::NotLeader& refusal, Context& context) const;
  void on(const msg::Tick& tick, Context& context) const;
  void tell_news(Context& context);
  void propose(Context& context) const;

  WitnessSettings settings_;
  Term term_ = Term::none;
  /// The latest that is known of each member.
  std::map<MemberId, msg::FleetEvent> seen_;
  /// At most two for a member, so that one that comes and goes fills nothing.
  std::vector<msg::FleetEvent> untold_;
  std::vector<msg::FleetEvent> telling_;
  bool election_seen_ = false;
};

}  // namespace mesh
