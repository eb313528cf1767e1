// Connections, dials and parcels in virtual time.
#include "world/network.hpp"

#include "net/worker_mail.hpp"
#include "schema/net.hpp"

namespace mesh::sim {
namespace {

/// A connection on which nothing has moved for this long is closed, and mail that old is dropped.
constexpr Duration stall_limit = 4s;
constexpr Duration redial_wait = 300ms;
constexpr Duration time_per_kibibyte = 1us;

}  // namespace

void Network::send(MemberId from, Envelope envelope) {
  const MemberId to = envelope.to.member;
  if (!hosts_.contains(to)) return;
  envelope.from.member = from;
  const msg::MemberRecord& sender = hosts_.at(from).record;
  if (sender.worker && !admit_from_worker(envelope, sender.invited_by))
    return on_forbidden(envelope);
  const Pair pair = pair_of(from, to);
  Connection& connection = connections_[pair];
  auto& pipe = connection.pipes.at((from < to ? 0 : 2) + (envelope.bulk ? 1 : 0));
  const auto kibibytes = static_cast<std::int64_t>(envelope.payload.bytes().size() >> 10U);
  Instant arrival = timeline_.now() + delay();
  if (!pipe.empty()) arrival = std::max(arrival, pipe.back().arrival);
  arrival += kibibytes * time_per_kibibyte;
  pipe.push_back({arrival, std::move(envelope)});
  timeline_.after(arrival - timeline_.now(), [this, pair] { pump(pair); });
  if (!connection.open) dial(from, to, delay());
}

void Network::pump(const Pair& pair) {
  Connection& connection = connections_.at(pair);
  const Instant now = timeline_.now();
  bool stalled = false;
  for (auto& pipe : connection.pipes) {
    while (!pipe.empty() && pipe.front().arrival <= now) {
      Envelope& envelope = pipe.front().envelope;
      const Host& target = hosts_.at(envelope.to.member);
      const bool is_stale = now - pipe.front().arrival > stall_limit;
      if (connection.open && !connection.half_dead &&
          !blocked_.contains({envelope.from.member, target.id()})) {
        target.site->post(std::move(envelope));
      } else if (!is_stale || connection.open) {
        stalled = stalled || is_stale;
        break;
      }
      pipe.pop_front();
    }
  }
  // A host that is back answers an old connection with a reset.
  const bool refused = connection.half_dead && reachable(pair.first, pair.second);
  if (stalled || refused) reset(pair.first, pair.second);
}

bool Network::reachable(MemberId one, MemberId other) const {
  return !blocked_.contains({one, other}) && !blocked_.contains({other, one}) &&
         hosts_.at(one).power != Power::off && hosts_.at(other).power != Power::off;
}

void Network::dial(MemberId from, MemberId to, Duration wait) {
  if (!connections_.at(pair_of(from, to)).dialling.insert(from).second) return;
  timeline_.after(wait, [this, from, to] { answer_dial(from, to); });
}

void Network::answer_dial(MemberId from, MemberId to) {
  const Pair pair = pair_of(from, to);
  Connection& connection = connections_.at(pair);
  connection.dialling.erase(from);
  const Host& caller = hosts_.at(from);
  const Host& called = hosts_.at(to);
  if (connection.open || !caller.has_process()) return;
  if (reachable(from, to) && called.power == Power::killed) {
    connection.pipes = {};
    tell_roster(from, msg::PeerRefused{.member = to});
  } else if (reachable(from, to) && called.power == Power::running &&
             caller.power == Power::running) {
    connection.open = true;
    tell_roster(from, msg::PeerConnected{.member = to, .incarnation = called.record.incarnation});
    tell_roster(to, msg::PeerConnected{.member = from, .incarnation = caller.record.incarnation});
    pump(pair);
  } else {
    dial(from, to, redial_wait);
  }
}

void Network::tell_roster(MemberId member, const Payload& news) {
  hosts_.at(member).site->post({remote(member, Role::link), local(Role::roster), 0, news});
}

void Network::block(MemberId from, MemberId to) {
  blocked_.emplace(from, to);
  hosts_.at(from).cut_off = hosts_.at(to).cut_off = true;
}

void Network::heal() {
  blocked_.clear();
  for (auto& [id, host] : hosts_) {
    if (std::exchange(host.cut_off, false)) host.harmed = timeline_.now();
  }
  for (const auto& [pair, connection] : connections_) pump(pair);
}

void Network::reset(MemberId one, MemberId other) {
  const auto found = connections_.find(pair_of(one, other));
  if (found == connections_.end() || !found->second.open) return;
  found->second.open = found->second.half_dead = false;
  found->second.pipes = {};
  dial(one, other, delay());
  dial(other, one, delay());
}

void Network::member_gone(MemberId member) {
  for (auto& [pair, connection] : connections_) {
    if (pair.first != member && pair.second != member) continue;
    const MemberId peer = pair.first == member ? pair.second : pair.first;
    // Some of what it sent last had already left the host.
    auto& last_words = connection.pipes.at(member < peer ? 0 : 2);
    if (connection.open && !connection.half_dead && !blocked_.contains({member, peer})) {
      last_words.resize(random_.below(last_words.size() + 1));
      for (Parcel& parcel : last_words) hosts_.at(peer).site->post(std::move(parcel.envelope));
    }
    connection.pipes = {};
    connection.half_dead = connection.open;
    if (reachable(member, peer)) reset(member, peer);
  }
}

}  // namespace mesh::sim
