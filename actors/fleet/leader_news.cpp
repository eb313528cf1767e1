// Decides whose word on the leadership counts.
#include "fleet/leader_news.hpp"

#include <algorithm>

namespace mesh {

bool is_voter(const msg::Leadership& seats, MemberId member) {
  return std::find(seats.voters.begin(), seats.voters.end(), member) != seats.voters.end();
}

bool is_standby(const msg::Leadership& seats, MemberId member) {
  return std::find(seats.standbys.begin(), seats.standbys.end(), member) != seats.standbys.end();
}

bool is_seated(const msg::Leadership& seats, MemberId member) {
  return member == seats.leader || is_voter(seats, member) || is_standby(seats, member);
}

void LeaderNews::peer_says(MemberId peer, const msg::RosterHeartbeat& heartbeat) {
  const msg::Leadership said{.term = heartbeat.term,
                             .leader = heartbeat.leader,
                             .voters = heartbeat.voters,
                             .standbys = heartbeat.standbys};
  // Within a term only the leader's own word counts: others may repeat what is no longer so.
  const bool newer = said.leader == peer ? said.term >= heard_.term : said.term > heard_.term;
  if (newer && said.leader != MemberId::none && said.leader != self_) {
    heard_ = said;
  } else if (peer == heard_.leader) {
    heard_.leader = MemberId::none;
  } else {
    recall(said);
  }
}

void LeaderNews::recall(const msg::Leadership& seats) {
  if (heard_.voters.empty()) heard_ = {.voters = seats.voters, .standbys = seats.standbys};
}

const msg::Leadership& LeaderNews::current() const {
  if (heard_.voters.empty()) return own_;
  if (!is_seated(own_, self_) || own_.term < heard_.term) return heard_;
  // A replica that has lost its seat is sent no more of the log, so it may never read of that.
  const bool unseated = own_.term == heard_.term && !is_seated(heard_, self_);
  return unseated && own_.leader != self_ ? heard_ : own_;
}

}  // namespace mesh
