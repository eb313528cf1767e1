// Moves mail over open connections, and closes those that stall or fall silent.
#include "net/link.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "net/worker_mail.hpp"

namespace mesh {
namespace {

/// More than a Frame's own fields take.
constexpr std::size_t frame_overhead_bytes = 128;

Credentials sound_credentials(const msg::Identity& identity) {
  auto credentials = credentials_of(identity);
  if (!credentials) broken("a link is given an identity that has been checked");
  return std::move(*credentials);
}

}  // namespace

Link::Link(std::shared_ptr<LinkHome> home, const LinkSettings& settings)
    : home_(std::move(home)),
      settings_(settings),
      credentials_(sound_credentials(home_->identity)) {}

void Link::receive(const Envelope& mail, Context& context) {
  if (mail.to.member != MemberId::none && mail.to.member != home_->identity.member) {
    carry(mail, context);
    return;
  }
  if (mail.payload.is<msg::Exited>()) {
    on_porter_exit(context);
    return;
  }
  if (mail.from.role == Role::porter) {
    on_porter_mail(mail, context);
    return;
  }
  dispatch<msg::Tick, msg::Start, msg::RoundTripsQuery, msg::LinkPeers, msg::InviteQuery,
           msg::Answer>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void Link::on(const msg::Start& /*start*/, Context& context) {
  if (dialler_) return;
  Descriptor listener(::fcntl(home_->listener.get(), F_DUPFD_CLOEXEC, 0));
  std::array<int, 2> bell{};
  if (!listener || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, bell.data()) != 0) {
    context.exit(system_failure("cannot open the link's sockets").message);
    return;
  }
  bell_ = sockets().adopt(Descriptor{bell[0]});
  dialler_.emplace(Descriptor{bell[1]}, settings_.max_dials, settings_.dial_timeout);
  sockets().listen(std::move(listener));
  on(home_->peers, context);
}

void Link::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == flush_timer) {
    for (const LaneId id : std::exchange(unflushed_, {})) flush(id, context);
  } else if (tick.serial == sweep_timer) {
    sweep(context);
  } else if (tick.serial == farewell_timer) {
    if (home_->on_removed) home_->on_removed(!home_->ever_accepted);
  } else if (redial_at_ && *redial_at_ <= context.now()) {
    redial_at_.reset();
    for (const auto& [member, route] : routes_) {
      for (const bool bulk : {false, true}) dial_if_due({member, bulk}, context);
    }
  }
}

void Link::carry(const Envelope& mail, Context& context) {
  const LaneId id{mail.to.member, mail.bulk};
  const std::size_t size = mail.payload.bytes().size() + frame_overhead_bytes;
  if (size > max_frame_bytes) {
    log::error("a message of {} for member {} is over the limit of {}, and was dropped",
               format_size(size), raw(id.member), format_size(max_frame_bytes));
    return;
  }
  Route& route = routes_[id.member];
  if (route.removed) return;
  route.wanted = true;
  Lane& lane = lane_of(id);
  if (lane.open == Connection::none) {
    if (lane.outbox.size() + size <= settings_.max_waiting_bytes) append_frame(lane.outbox, mail);
    dial_if_due(id, context);
    return;
  }
  if (Channel* channel = find(lane.open); channel != nullptr && size >= large_payload_bytes) {
    carry_large(mail, *channel, context);
    return;
  }
  if (lane.outbox.empty()) {
    if (unflushed_.empty()) context.after({}, flush_tick_);
    unflushed_.push_back(id);
  }
  append_frame(lane.outbox, mail);
  if (lane.outbox.size() >= settings_.batch_bytes) flush(id, context);
}

/// Encrypts the payload from where it lies. Each piece leaves while it is still in the cache, and
/// the peer decrypts it while the next is made.
void Link::carry_large(const Envelope& mail, Channel& channel, Context& context) {
  Bytes ahead = std::exchange(lane_of(channel.lane).outbox, {});
  append_frame_head(ahead, mail);
  channel.expects_bytes = true;
  if (!channel.tls.send(ahead)) return;
  ByteView rest = mail.payload.bytes();
  for (std::size_t pieces = std::max<std::size_t>(rest.size() / settings_.batch_bytes, 1);
       pieces > 0; --pieces) {
    const ByteView piece = pieces == 1 ? rest : rest.first(settings_.batch_bytes);
    transmit(channel, piece);
    rest = rest.subspan(piece.size());
  }
  drop_if_stalled(channel, context);
}

void Link::flush(LaneId id, Context& context) {
  Lane& lane = lane_of(id);
  Channel* channel = find(lane.open);
  if (channel == nullptr || lane.outbox.empty()) return;
  channel->expects_bytes = true;
  transmit(*channel, std::exchange(lane.outbox, {}));
  drop_if_stalled(*channel, context);
}

void Link::transmit(Channel& channel, ByteView frames) {
  // A session that cannot send is silent from then on, and the sweep ends it.
  if (!channel.tls.send(frames)) return;
  channel.owes_bytes = false;
  write_output(channel);
}

/// Every byte for a peer passes here. The callers still hold the channel, so it is only marked.
void Link::write_output(Channel& channel) {
  const auto output = channel.tls.take_output();
  channel.stalled |= sockets().unsent(channel.id) + output.size() > settings_.max_unsent_bytes;
  if (!channel.stalled) sockets().write(channel.id, output);
}

bool Link::drop_if_stalled(Channel& channel, Context& context) {
  if (!channel.stalled) return false;
  warn(channel,
       fmt::format("{} is more than {} behind in reading, so its connection is replaced",
                   title_of(channel), format_size(settings_.max_unsent_bytes)),
       context);
  drop(channel.id, "it has stalled", context);
  return true;
}

void Link::say(Channel& channel, Payload payload) {
  Bytes frame;
  append_frame(frame, {.to = local(Role::link), .payload = std::move(payload)});
  transmit(channel, frame);
}

void Link::on_accepted(Connection connection, Context& context) {
  if (half_open_.size() >= settings_.max_half_open) discard(*half_open_.begin());
  half_open_.insert(connection);
  add_channel(connection, TlsSession::Side::acceptor, context);
}

void Link::on_data(Connection connection, ByteView bytes, Context& context) {
  if (connection == bell_ && dialler_) {
    for (Dialler::Finished& one : dialler_->collect()) on_dialled(std::move(one), context);
    return;
  }
  Channel* channel = find(connection);
  if (channel == nullptr) return;
  const auto taken = channel->tls.receive(bytes, channel->frames);
  write_output(*channel);
  if (!taken) {
    drop(connection, taken.error().message, context);
    return;
  }
  if (channel->phase == Phase::open) {
    channel->expects_bytes = false;
    channel->waited = {};
  }
  if (channel->phase == Phase::securing && channel->tls.established()) {
    on_secured(*channel, context);
  }
  read_frames(connection, context);
}

void Link::read_frames(Connection connection, Context& context) {
  bool whole_frame = false;
  // Any frame may be the end of its channel.
  while (Channel* channel = find(connection)) {
    if (drop_if_stalled(*channel, context)) return;
    if (channel->phase == Phase::serving && holds_back(*channel)) return;
    auto next = channel->frames.next();
    if (!next) {
      drop(connection, next.error().message, context);
      return;
    }
    std::optional<Envelope>& mail = *next;
    if (!mail) {
      // A frame that takes long to arrive must not look like silence to its sender.
      if (!whole_frame) channel->owes_bytes = true;
      return;
    }
    whole_frame = true;
    if (channel->phase == Phase::serving) {
      on_client_frame(*channel, *mail, context);
      continue;
    }
    if (channel->phase == Phase::open && !mail->payload.is<msg::LinkRefusal>()) {
      note_accepted(*channel);
    }
    if (channel->phase != Phase::open || mail->to.role == Role::link) {
      on_link_frame(*channel, mail->payload, context);
      continue;
    }
    channel->owes_bytes = true;
    mail->from.member = channel->lane.member;
    mail->to.member = home_->identity.member;
    mail->bulk = channel->lane.bulk;
    if (channel->subject.worker &&
        !admit_from_worker(*mail, routes_.at(channel->lane.member).invited_by)) {
      warn(*channel,
           fmt::format("{} is a worker, so its message of kind {:08x} was dropped",
                       title_of(*channel), mail->payload.kind()),
           context);
      continue;
    }
    context.post(std::move(*mail));
  }
}

void Link::on_link_frame(Channel& channel, const Payload& payload, Context& context) {
  if (const auto refusal = payload.as<msg::LinkRefusal>()) {
    on_refusal(channel, *refusal, context);
  } else if (channel.phase == Phase::open) {
    if (const auto ping = payload.as<msg::LinkPing>()) {
      say(channel, msg::LinkPong{.serial = ping->serial});
    } else if (const auto pong = payload.as<msg::LinkPong>()) {
      time_pong(channel, pong->serial, context.now());
      on_pong(channel.lane.member, pong->serial, context);
    }
  } else if (channel.phase != Phase::greeting) {
    drop(channel.id, "it spoke out of turn", context);
  } else if (auto hello = payload.as<msg::LinkHello>(); hello && hello->magic == protocol_magic) {
    channel.hello = std::move(*hello);
    on_hello(channel, context);
  } else if (const auto request = payload.as<msg::JoinRequest>();
             request && request->magic == protocol_magic && !channel.dialled) {
    on_join(channel, *request, context);
  } else if (const auto login = payload.as<msg::ClientLogin>();
             login && login->magic == protocol_magic && !channel.dialled) {
    on_login(channel, *login, context);
  } else if (const auto client = payload.as<msg::ClientHello>();
             client && client->magic == protocol_magic && !channel.dialled) {
    on_client_hello(channel, *client, context);
  } else {
    drop(channel.id, "it does not speak mesh's protocol", context);
  }
}

void Link::on_closed(Connection connection, Context& context) {
  drop(connection, "the connection closed", context);
  review_contested(context);
}

void Link::sweep(Context& context) {
  std::vector<Connection> all;
  all.reserve(channels_.size());
  for (const auto& [connection, channel] : channels_) all.push_back(connection);
  for (const Connection connection : all) {
    if (Channel* channel = find(connection)) sweep(*channel, context);
  }
  review_contested(context);
  sweeping_ = !channels_.empty();
  if (sweeping_) context.after(settings_.sweep, msg::Tick{.serial = sweep_timer});
}

void Link::sweep(Channel& channel, Context& context) {
  if (drop_if_stalled(channel, context)) return;
  if (channel.phase != Phase::open || channel.expects_bytes) channel.waited += settings_.sweep;
  switch (channel.phase) {
    case Phase::securing:
    case Phase::greeting:
      if (channel.waited > settings_.handshake_timeout) {
        drop(channel.id, "the handshake took too long", context);
      }
      break;
    case Phase::admitting:
      if (channel.waited > settings_.admission_timeout) {
        refuse_join(channel, unavailable("the fleet has no leader"), context);
      }
      break;
    case Phase::open:
      if (channel.waited > settings_.silence_timeout) {
        drop(channel.id, "it has fallen silent", context);
      } else if (channel.owes_bytes) {
        say(channel, msg::LinkPong{});
      }
      break;
    case Phase::serving:
      if (sockets().unsent(channel.id) == 0) say(channel, msg::LinkPong{});
      break;
    case Phase::contested:
    case Phase::vouching:
      break;
  }
}

Link::Channel& Link::add_channel(Connection connection, TlsSession::Side side, Context& context) {
  if (!tls_) tls_.emplace(credentials_.key, credentials_.certificate, credentials_.authority);
  if (!std::exchange(sweeping_, true)) {
    context.after(settings_.sweep, msg::Tick{.serial = sweep_timer});
  }
  return channels_.try_emplace(connection, connection, *tls_, side, settings_.max_greeting_bytes)
      .first->second;
}

Link::Channel* Link::find(Connection connection) {
  const auto found = channels_.find(connection);
  return found == channels_.end() ? nullptr : &found->second;
}

Link::Lane& Link::lane_of(LaneId id) {
  Route& route = routes_[id.member];
  return id.bulk ? route.bulk : route.control;
}

// Drawn from the clock, so that serials still grow after the link has been started again.
std::uint64_t Link::next_serial(const Context& context) {
  const auto now = static_cast<std::uint64_t>(context.now().time_since_epoch().count());
  return serial_ = std::max(serial_ + 1, now);
}

// Strangers have their own allowance, so that they cannot drown what is said of members.
void Link::warn(const Channel& channel, const std::string& text, const Context& context) {
  (channel.certified ? of_members_ : of_strangers_).warn(text, context.now());
}

}  // namespace mesh
