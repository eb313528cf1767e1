// The roster's heartbeats: whom it watches, and when a peer counts as alive or as lost.
#include <algorithm>

#include "base/log.hpp"
#include "fleet/roster.hpp"

namespace mesh {

void Roster::on(const msg::RosterHeartbeat& heartbeat, Context& context) {
  const MemberId sender = context.sender().member;
  if (sender == self_.id) return;
  const msg::Leadership before = leader_news_.current();
  leader_news_.peer_says(sender, heartbeat);
  if (leader_news_.current() != before) choose_peers(context);

  const bool arrived = hear(sender, heartbeat.incarnation, context);
  // A peer that is not watched from here gets no beats, so this is how it learns the seats.
  if (!heartbeat.reply && (arrived || !peers_.contains(sender))) context.reply(own_heartbeat(true));
  if (heartbeat.version > records_.version() && !std::exchange(pulled_this_beat_, true)) {
    context.reply(msg::RosterPull{.since = records_.version()});
  }
}

void Roster::on(const msg::PeerConnected& connected, Context& context) {
  if (connected.member == self_.id) return;
  hear(connected.member, connected.incarnation, context);
  context.send(remote(connected.member, Role::roster), own_heartbeat(false));
}

void Roster::on(const msg::PeerRefused& refused, Context& context) {
  const auto peer = peers_.find(refused.member);
  if (peer == peers_.end() || refused.member == self_.id) return;
  if (peer->second.presence == msg::Presence::alive) {
    context.send(local(Role::member, peer->second.actor), refused);
  }
  lose(refused.member, "nothing listens at its address", context);
}

void Roster::beat(Context& context) {
  const Payload heartbeat = own_heartbeat(false);
  const Payload interval = msg::MemberBeat{};
  for (auto& [id, peer] : peers_) {
    if (id == self_.id) continue;
    context.send(remote(id, Role::roster), heartbeat);
    if (peer.presence == msg::Presence::alive) {
      context.send(local(Role::member, peer.actor), interval);
    } else if (peer.presence == msg::Presence::unknown && ++peer.silent_beats >= loss_beats()) {
      lose(id, "it has not answered", context);
    }
  }
  probe(heartbeat, context);
}

/// The seats may have moved while this member was away. Any member can say where they are now.
void Roster::probe(const Payload& heartbeat, Context& context) {
  const bool in_touch = std::any_of(peers_.begin(), peers_.end(), [&](const auto& entry) {
    return entry.first != self_.id && entry.second.presence == msg::Presence::alive;
  });
  if (in_touch) return;
  const auto& all = records_.all();
  for (std::size_t turn = 0; turn < std::min(all.size(), settings_.probes_per_beat); ++turn) {
    const auto following = all.upper_bound(last_probed_);
    last_probed_ = (following == all.end() ? all.begin() : following)->first;
    if (peers_.contains(last_probed_) || all.at(last_probed_).removed) continue;
    context.send(remote(last_probed_, Role::roster), heartbeat);
  }
}

/// Follows any change of the records or the seats.
void Roster::choose_peers(Context& context) {
  peers_stale_ = false;
  // The link must know a peer's address before it is given mail for that peer.
  tell_link(context);
  const msg::Leadership& seats = leader_news_.current();
  const bool watches_all = is_seated(seats, self_.id);
  const Payload greeting = own_heartbeat(false);
  for (const auto& [id, record] : records_.all()) {
    if (id == self_.id) continue;
    if (!record.removed && (watches_all || is_seated(seats, id))) {
      if (peers_.try_emplace(id).second) context.send(remote(id, Role::roster), greeting);
    } else if (const auto dropped = peers_.extract(id); dropped && dropped.mapped().actor != 0) {
      context.stop(local(Role::member, dropped.mapped().actor));
    }
  }
  changed(context);
}

/// Says whether the peer was not alive before, in this incarnation.
bool Roster::hear(MemberId id, std::uint64_t incarnation, Context& context) {
  const auto watched = peers_.find(id);
  if (watched == peers_.end()) return false;
  const Peer& peer = watched->second;
  if (peer.presence == msg::Presence::alive) {
    if (incarnation < peer.incarnation) return false;
    context.send(local(Role::member, peer.actor), msg::MemberHeard{.incarnation = incarnation});
    if (incarnation == peer.incarnation) return false;
  }
  log::info("{} is reachable, in incarnation {}", records_.find(id)->name, incarnation);
  revive(id, incarnation, context);
  return true;
}

void Roster::revive(MemberId id, std::uint64_t incarnation, Context& context) {
  const std::uint64_t key = actor_keys_.next(context);
  peers_[id] = {.presence = msg::Presence::alive, .actor = key, .incarnation = incarnation};
  context.spawn(local(Role::member, key),
                msg::MemberStart{.incarnation = incarnation, .silent_beats = loss_beats()});
  changed(context, id == self_.id ? Duration{} : settings_.arrival_wait_per_member);
}

void Roster::lose(MemberId id, std::string_view why, Context& context) {
  Peer& peer = peers_.at(id);
  if (peer.presence == msg::Presence::lost) return;
  const msg::MemberRecord& record = *records_.find(id);
  // A member that was admitted a moment ago may not be listening yet.
  if (record.incarnation != 0) log::warning("{} is lost: {}", record.name, why);
  peer = {.presence = msg::Presence::lost};
  const bool has_seat = is_seated(leader_news_.current(), id);
  changed(context, has_seat ? Duration{} : settings_.loss_wait_per_member);
}

msg::RosterHeartbeat Roster::own_heartbeat(bool reply) const {
  const msg::Leadership& seats = leader_news_.current();
  return {.incarnation = self_.incarnation,
          .version = records_.version(),
          .reply = reply,
          .term = seats.term,
          .leader = seats.leader == self_.id ? leader() : seats.leader,
          .voters = seats.voters,
          .standbys = seats.standbys};
}

std::uint32_t Roster::loss_beats() const {
  return static_cast<std::uint32_t>(settings_.loss_timeout / settings_.beat);
}

}  // namespace mesh
