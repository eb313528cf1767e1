// Who leads and who holds the log, from the local replica's word and from peers' heartbeats.
#pragma once

#include "base/ids.hpp"
#include "base/state.hpp"
#include "schema/consensus.hpp"
#include "schema/roster.hpp"

namespace mesh {

bool is_voter(const msg::Leadership& seats, MemberId member);
bool is_standby(const msg::Leadership& seats, MemberId member);
/// A voter, a standby or the leader.
bool is_seated(const msg::Leadership& seats, MemberId member);

class LeaderNews {
 public:
  explicit LeaderNews(MemberId self = MemberId::none) : self_(self) {}

  void replica_says(msg::Leadership leadership) { own_ = std::move(leadership); }
  void peer_says(MemberId peer, const msg::RosterHeartbeat& heartbeat);
  /// Seats from before this start. They count only while nothing newer is known.
  void recall(const msg::Leadership& seats);

  const msg::Leadership& current() const;

  MESH_STATE(self_, own_, heard_)

 private:
  MemberId self_;
  msg::Leadership own_;
  msg::Leadership heard_;
};

}  // namespace mesh
