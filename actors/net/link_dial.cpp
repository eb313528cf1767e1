// Where peers are, when they are dialled, and what follows when a connection ends.
#include <algorithm>

#include "base/log.hpp"
#include "net/link.hpp"

namespace mesh {
namespace {

/// Beyond this many doublings every pause is at its cap.
constexpr unsigned max_doublings = 20;

}  // namespace

void Link::on(msg::LinkPeers peers, Context& context) {
  highest_listed_ = home_->identity.member;
  for (auto& [member, route] : routes_) route.listed_key.clear();
  for (const msg::Peer& peer : peers.peers) {
    highest_listed_ = std::max(highest_listed_, peer.member);
    if (peer.member == home_->identity.member) continue;
    Route& route = routes_[peer.member];
    route.listed_key = peer.key;
    route.invited_by = peer.invited_by;
    route.listed_incarnation = std::max(route.listed_incarnation, peer.incarnation);
    if (peer.removed && !route.removed) cut_off(peer.member, context);
    if (std::exchange(route.listed_address, peer.address) == peer.address) continue;
    // The register lags behind what a connected peer has said itself.
    if (route.control.open != Connection::none && !route.address.empty()) continue;
    route.address = peer.address;
    for (const bool bulk : {false, true}) {
      lane_of({peer.member, bulk}).failures = 0;
      dial_if_due({peer.member, bulk}, context);
    }
  }
  home_->peers = std::move(peers);
}

/// It is never dialled again, and its own dials are refused.
void Link::cut_off(MemberId member, Context& context) {
  routes_[member].removed = true;
  for (const bool bulk : {false, true}) {
    // What waits may hold the answer to the very request that removed it.
    flush({member, bulk}, context);
    const Lane lane = std::exchange(lane_of({member, bulk}), {});
    discard(lane.attempt);
    if (Channel* channel = find(lane.open)) {
      refuse(*channel, msg::LinkObjection::removed, "it was removed from the fleet", context);
    }
  }
}

void Link::dial_if_due(LaneId id, Context& context) {
  const Route& route = routes_[id.member];
  Lane& lane = lane_of(id);
  const bool needed = !lane.outbox.empty() || (route.wanted && !id.bulk);
  if (!needed || route.removed || !dialler_ || route.address.empty() ||
      lane.open != Connection::none || lane.dial != 0 || lane.attempt != Connection::none) {
    return;
  }
  if (lane.failures > 1) {
    const Duration cap = lane.outbox.empty() ? settings_.idle_backoff : settings_.busy_backoff;
    const Duration pause =
        settings_.first_backoff * (1U << std::min(lane.failures - 2, max_doublings));
    const Instant due = lane.failed_at + std::min(pause, cap);
    if (due > context.now()) {
      if (redial_at_ && *redial_at_ <= due) return;
      redial_at_ = due;
      context.after(due - context.now(), msg::Tick{.serial = redial_timer});
      return;
    }
  }
  lane.dial = next_serial(context);
  lane.dialled_address = route.address;
  dials_[lane.dial] = id;
  dialler_->start(lane.dial, route.address);
}

void Link::on_dialled(Dialler::Finished finished, Context& context) {
  const LaneId id = dials_.extract(finished.ticket).mapped();
  Lane& lane = lane_of(id);
  if (lane.dial != finished.ticket) return;
  lane.dial = 0;
  if (!finished.outcome.socket) {
    log::debug("cannot reach member {} at {}: {}", raw(id.member), lane.dialled_address,
               finished.outcome.why);
    dial_failed(id, finished.outcome.refused, context);
    return;
  }
  lane.attempt = sockets().adopt(std::move(finished.outcome.socket));
  Channel& channel = add_channel(lane.attempt, TlsSession::Side::dialler, context);
  channel.lane = id;
  write_output(channel);
}

void Link::dial_failed(LaneId id, bool refused, Context& context) {
  Lane& lane = lane_of(id);
  lane.attempt = Connection::none;
  // A failure at an address that the peer has left says nothing about the peer.
  if (lane.dialled_address == routes_[id.member].address) {
    lane.outbox = Bytes{};
    ++lane.failures;
    lane.failed_at = context.now();
    if (refused && !id.bulk) {
      context.send(local(Role::roster), msg::PeerRefused{.member = id.member});
    }
  }
  dial_if_due(id, context);
}

void Link::discard(Connection connection) {
  sockets().abort(connection);
  half_open_.erase(connection);
  channels_.erase(connection);
}

void Link::drop(Connection connection, std::string_view why, Context& context) {
  const Channel* channel = find(connection);
  if (channel == nullptr) return;
  const LaneId id = channel->lane;
  const bool was_open = channel->phase == Phase::open;
  const bool dialled = channel->dialled;
  const bool brief = context.now() - channel->opened_at < settings_.steady_after;
  log::debug("a connection with {} ends: {}",
             channel->subject.name.empty() ? "an unknown peer" : channel->subject.name, why);
  if (channel->is_client()) forget_client(*channel, context);
  discard(connection);
  if (was_open) {
    Lane& lane = lane_of(id);
    lane.open = Connection::none;
    lane.brief_connections = brief ? lane.brief_connections + 1 : 0;
    lane.failures = lane.brief_connections;
    lane.failed_at = context.now();
    dial_if_due(id, context);
  } else if (dialled) {
    dial_failed(id, false, context);
  }
}

}  // namespace mesh
