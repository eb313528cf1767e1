// Decides which connections open: by certificate, version, incarnation and order of dialling.
//
// A lane has one open connection, and opening another closes it, so mail is never overtaken. The
// dialler says hello first, and the acceptor's hello opens the connection.
#include <algorithm>

#include "net/link.hpp"

namespace mesh {

using msg::LinkObjection;

std::string Link::own_title() const {
  return fmt::format("{} of fleet {}", home_->identity.name, home_->identity.fleet);
}

/// By what the fleet's authority or the network says of the peer, never by its own word.
std::string Link::title_of(const Channel& channel) const {
  if (channel.certified) return channel.subject.name;
  const std::string host = peer_host(sockets().descriptor(channel.id));
  if (channel.is_client()) return fmt::format("a client of {} at {}", channel.subject.name, host);
  return fmt::format("a stranger at {}", host);
}

void Link::on_secured(Channel& channel, Context& context) {
  const Certificate certificate = channel.tls.peer_chain().front();
  channel.subject = certificate.subject();
  channel.key = certificate.key_fingerprint();
  channel.certified = channel.subject.member != MemberId::none && !channel.subject.client &&
                      certificate.signed_by(credentials_.authority);
  channel.phase = Phase::greeting;
  if (!channel.dialled) return;

  const LaneId id = channel.lane;
  if (channel.certified && channel.subject.member != id.member) {
    discard(channel.id);
    dial_failed(id, true, context);
  } else if (const auto fault = fault_in_certificate(channel)) {
    refuse(channel, LinkObjection::other, *fault, context);
  } else {
    greet(channel, context);
  }
}

std::optional<std::string> Link::fault_in_certificate(const Channel& channel) const {
  const MemberId member = channel.subject.member;
  if (channel.subject.client) return "its certificate is a client's, and not a member's";
  if (!channel.certified) {
    return "its certificate is from another fleet; check the addresses, or if one fleet was "
           "recovered from the other, restart the old one's member with --join and a new token";
  }
  if (is_removed(channel)) return "it was removed from the fleet";
  if (member == home_->identity.member) return "both have one identity; remove the copied folder";
  // A certificate is issued only after its key is committed, so a higher id than any listed is a
  // member that joined while this one was not listening.
  if (member > highest_listed_) return std::nullopt;
  const auto route = routes_.find(member);
  if (route != routes_.end() && route->second.listed_key == channel.key) return std::nullopt;
  return "its key is not in the fleet's register; join again from a new folder";
}

bool Link::is_removed(const Channel& channel) const {
  const auto route = routes_.find(channel.subject.member);
  return channel.certified && route != routes_.end() && route->second.removed;
}

void Link::on_hello(Channel& channel, Context& context) {
  const msg::LinkHello& hello = channel.hello;
  const ProtocolRange versions{hello.oldest_version, hello.newest_version};
  auto fault = fault_in_certificate(channel);
  if (!fault && hello.fleet != home_->identity.fleet) {
    fault = fmt::format("it now belongs to fleet {}", printable(hello.fleet));
  }
  if (!fault && !versions.overlaps(settings_.versions)) {
    fault =
        fmt::format("{} speaks {} and {} speaks {}; upgrade the older one", printable(hello.name),
                    versions.text(), home_->identity.name, settings_.versions.text());
  }
  if (fault) {
    refuse(channel, is_removed(channel) ? LinkObjection::removed : LinkObjection::other, *fault,
           context);
    return;
  }
  if (!channel.dialled) channel.lane = {channel.subject.member, hello.bulk};
  if (!settle_process(channel, context)) return;

  const Lane& lane = lane_of(channel.lane);
  if (!channel.dialled) {
    // The peer gave this dial up when it opened a later connection.
    if (hello.serial < lane.hello_serial) {
      discard(channel.id);
      return;
    }
    // Of two hellos that cross, the lower id's wins, and its arrival makes the peer close this one.
    const Channel* own = find(lane.attempt);
    if (own != nullptr && own->phase == Phase::greeting &&
        home_->identity.member < channel.lane.member) {
      return;
    }
  }
  open(channel, context);
}

/// Whether the process behind a hello is the one that stands for its member from now on.
bool Link::settle_process(Channel& channel, Context& context) {
  const msg::LinkHello& hello = channel.hello;
  Route& route = routes_[channel.lane.member];
  if (hello.process == route.process) return true;

  Channel* holder = find(route.control.open);
  if (holder == nullptr) holder = find(route.bulk.open);
  if (holder != nullptr && !channel.dialled && channel.phase == Phase::greeting &&
      hello.incarnation >= route.incarnation) {
    // A restart after a power cut leaves the old connection looking open, so ask.
    channel.phase = Phase::contested;
    channel.waited = {};
    channel.ticket = next_serial(context);
    say(*holder, msg::LinkPing{.serial = channel.ticket});
    return false;
  }
  // What was only seen here may have been a copy that the rest of the fleet turned away.
  const bool outdated = hello.incarnation < route.listed_incarnation ||
                        (hello.incarnation == route.listed_incarnation && hello.first);
  if (outdated || hello.incarnation <= route.incarnation) {
    refuse(channel, outdated ? LinkObjection::outdated : LinkObjection::superseded,
           fmt::format("it is incarnation {0} of {1}, and another process has run as incarnation "
                       "{2}, so its state folder is a copy or is out of date; join from a new one",
                       hello.incarnation, printable(hello.name),
                       std::max(route.incarnation, route.listed_incarnation)),
           context);
    return false;
  }
  route.process = hello.process;
  route.incarnation = hello.incarnation;
  for (Lane* lane : {&route.control, &route.bulk}) {
    discard(std::exchange(lane->open, Connection::none));
    lane->hello_serial = 0;
    lane->brief_connections = 0;
  }
  return true;
}

void Link::on_pong(MemberId member, std::uint64_t serial, Context& context) {
  for (const Connection connection : half_open_) {
    Channel& channel = channels_.at(connection);
    if (channel.phase != Phase::contested || channel.lane.member != member ||
        channel.ticket != serial) {
      continue;
    }
    refuse(channel, LinkObjection::duplicate,
           fmt::format("{} is already running at {}, so this state folder is a copy; join from a "
                       "new folder",
                       printable(channel.hello.name), routes_[member].address),
           context);
    return;
  }
}

void Link::review_contested(Context& context) {
  for (const Connection connection : std::set{half_open_}) {
    Channel* channel = find(connection);
    if (channel == nullptr || channel->phase != Phase::contested) continue;
    const Route& route = routes_[channel->lane.member];
    const bool held =
        route.process != channel->hello.process &&
        (route.control.open != Connection::none || route.bulk.open != Connection::none);
    if (held && channel->waited <= settings_.duplicate_timeout) continue;
    if (channel->waited > settings_.handshake_timeout) {
      discard(connection);
    } else {
      on_hello(*channel, context);
    }
  }
}

void Link::open(Channel& channel, Context& context) {
  const LaneId id = channel.lane;
  Route& route = routes_[id.member];
  Lane& lane = lane_of(id);
  if (lane.attempt != channel.id) discard(lane.attempt);
  discard(std::exchange(lane.open, channel.id));
  lane.attempt = Connection::none;
  lane.dial = 0;
  lane.hello_serial = channel.hello.serial;
  route.wanted = true;
  route.control.failures = route.bulk.failures = 0;
  if (!is_loopback_address(channel.hello.address) ||
      peer_is_on_this_host(sockets().descriptor(channel.id))) {
    route.address = channel.hello.address;
  }

  half_open_.erase(channel.id);
  channel.phase = Phase::open;
  channel.waited = {};
  channel.opened_at = context.now();
  channel.frames.set_limit(max_frame_bytes);
  if (channel.dialled) {
    note_accepted(channel);
  } else {
    greet(channel, context);
  }
  home_->ever_opened = true;
  if (!id.bulk) {
    context.send(local(Role::roster),
                 msg::PeerConnected{.member = id.member, .incarnation = route.incarnation});
  }
  flush(id, context);
  dial_if_due({id.member, !id.bulk}, context);
}

void Link::note_accepted(Channel& channel) {
  channel.accepted = true;
  if (!channel.subject.worker) home_->ever_accepted = true;
}

void Link::greet(Channel& channel, Context& context) {
  channel.said_first = !home_->ever_opened;
  say(channel, msg::LinkHello{.magic = protocol_magic,
                              .oldest_version = settings_.versions.oldest,
                              .newest_version = settings_.versions.newest,
                              .fleet = home_->identity.fleet,
                              .name = home_->identity.name,
                              .incarnation = home_->identity.incarnation,
                              .process = home_->process,
                              .serial = next_serial(context),
                              .address = home_->address,
                              .bulk = channel.lane.bulk,
                              .first = channel.said_first});
}

void Link::refuse(Channel& channel, LinkObjection objection, const std::string& why,
                  Context& context) {
  const std::string name =
      channel.hello.name.empty() ? channel.subject.name : printable(channel.hello.name);
  const std::string message =
      fmt::format("{} refuses {} of fleet {}: {}", own_title(), name, channel.subject.fleet, why);
  warn(channel, message, context);
  say(channel, msg::LinkRefusal{.objection = objection, .message = message});
  const LaneId id = channel.lane;
  const bool dialled = channel.dialled;
  // Where a stranger listens, the member that was dialled does not.
  const bool stranger = !channel.certified;
  discard(channel.id);
  if (dialled) dial_failed(id, stranger, context);
}

void Link::on_refusal(Channel& channel, const msg::LinkRefusal& refusal, Context& context) {
  const std::string message = printable(refusal.message);
  const bool believed = !fault_in_certificate(channel) && !channel.subject.worker;
  warn(channel, fmt::format("{} says: {}", title_of(channel), message), context);
  // The announcement that outran that hello may be this process's own. The next hello settles it.
  const bool outrun = channel.said_first && home_->ever_accepted;
  drop(channel.id, "it was refused", context);
  if (believed && refusal.objection == LinkObjection::removed) {
    context.after(home_->ever_accepted ? settings_.farewell : Duration{},
                  msg::Tick{.serial = farewell_timer});
  }
  // A copy may have reached one member first. The original is the one that others still talk to.
  const bool connected = std::any_of(channels_.begin(), channels_.end(),
                                     [](const auto& entry) { return entry.second.accepted; });
  const bool duplicate = refusal.objection == LinkObjection::duplicate;
  const bool outdated = refusal.objection == LinkObjection::outdated && !outrun;
  const bool superseded = outdated || refusal.objection == LinkObjection::superseded;
  if (believed && (duplicate || (superseded && !connected)) && home_->on_displaced) {
    home_->on_displaced(message, (duplicate || outdated) && !home_->ever_accepted);
  }
}

}  // namespace mesh
