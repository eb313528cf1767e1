// Serves clients with a certificate. Their requests go to the porter, and nowhere else.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/link.hpp"

namespace mesh {

Result<> Link::check_greeting(ProtocolRange versions) const {
  if (!versions.overlaps(settings_.versions)) {
    return failure("the client speaks {} and {} speaks {}; upgrade the older one", versions.text(),
                   home_->identity.name, settings_.versions.text());
  }
  if (!credentials_.authority_key) return unavailable("it is a worker, and serves no clients");
  return {};
}

Result<> Link::check_client(const Channel& channel, const msg::ClientHello& hello) const {
  if (auto fit = check_greeting({hello.oldest_version, hello.newest_version}); !fit) return fit;
  if (!channel.subject.client ||
      !channel.tls.peer_chain().front().signed_by(credentials_.authority)) {
    return failure("that is no client's certificate of fleet {}; get one with `mesh login`",
                   home_->identity.fleet);
  }
  if (sessions_.size() >= settings_.max_clients) {
    return unavailable("it is at its limit of {} connections from clients", settings_.max_clients);
  }
  const auto own = std::count_if(sessions_.begin(), sessions_.end(), [&](const auto& one) {
    return channels_.at(one.second).subject.name == channel.subject.name;
  });
  if (static_cast<std::size_t>(own) >= settings_.max_clients_per_user) {
    return unavailable("it is at its limit of {} connections from the clients of one user",
                       settings_.max_clients_per_user);
  }
  return {};
}

void Link::on_client_hello(Channel& channel, const msg::ClientHello& hello, Context& context) {
  if (const auto fit = check_client(channel, hello); !fit) {
    dismiss(channel, fit.error(), context);
    return;
  }
  half_open_.erase(channel.id);
  channel.phase = Phase::vouching;
  channel.waited = {};
  channel.ticket = next_serial(context);
  sessions_[channel.ticket] = channel.id;
  // The beats then find a laptop that has gone without a word.
  const auto timeout_ms = static_cast<unsigned>(to_ms(settings_.client_timeout));
  ::setsockopt(sockets().descriptor(channel.id), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
               sizeof timeout_ms);
  if (!std::exchange(watching_porter_, true)) context.watch(local(Role::porter));
  context.send(local(Role::porter),
               msg::ClientArrived{
                   .session = channel.ticket, .user = channel.subject.name, .key = channel.key});
}

void Link::on_client_frame(Channel& channel, const Envelope& frame, Context& context) {
  auto ask = frame.payload.as<msg::Ask>();
  if (!ask) {
    dismiss(channel, bad_input("a frame from a client must hold an Ask"), context);
    return;
  }
  const std::uint64_t ticket = next_serial(context);
  channel.requests.insert(ticket);
  client_requests_[ticket] = {channel.id, frame.tag};
  context.send(local(Role::porter),
               msg::Ask{.request = ask->request,
                        .member = ask->member,
                        .kind = ask->kind,
                        .body = std::move(ask->body),
                        .user = channel.subject.name},
               ticket);
}

/// Whether the client's next frame has to wait. Meanwhile nothing more is read from it.
bool Link::holds_back(Channel& channel) {
  const bool full = channel.requests.size() >= settings_.max_client_requests ||
                    sockets().unsent(channel.id) >= settings_.max_client_unsent_bytes;
  if (std::exchange(channel.paused, full) == full) return full;
  if (full) {
    sockets().pause_reading(channel.id);
  } else {
    sockets().resume_reading(channel.id);
  }
  return full;
}

void Link::on_sent(Connection connection, Context& context) {
  const Channel* channel = find(connection);
  if (channel != nullptr && channel->paused) read_frames(connection, context);
}

void Link::on_porter_mail(const Envelope& mail, Context& context) {
  if (const auto request = client_requests_.extract(mail.tag)) {
    Channel& channel = channels_.at(request.mapped().connection);
    channel.requests.erase(mail.tag);
    Bytes frame;
    append_frame(frame, {.from = local(Role::gateway),
                         .to = local(Role::client),
                         .tag = request.mapped().tag,
                         .payload = mail.payload});
    transmit(channel, frame);
    if (channel.paused || channel.stalled) read_frames(channel.id, context);
    return;
  }
  const auto session = sessions_.find(mail.tag);
  if (session == sessions_.end()) return;
  Channel& channel = channels_.at(session->second);
  if (mail.payload.is<msg::ClientWelcome>()) {
    channel.phase = Phase::serving;
    channel.frames.set_limit(max_frame_bytes);
    say(channel, mail.payload);
  } else if (const auto refusal = mail.payload.as<msg::Failure>()) {
    dismiss(channel, *refusal, context);
  }
}

/// With no porter nobody would notice a revocation.
void Link::on_porter_exit(Context& context) {
  watching_porter_ = false;
  while (!sessions_.empty()) {
    dismiss(channels_.at(sessions_.begin()->second), unavailable("it is starting again"), context);
  }
}

void Link::dismiss(Channel& channel, Error error, Context& context) {
  if (error.fault != Fault::unavailable) {
    warn(channel, fmt::format("{} is turned away: {}", title_of(channel), error.message), context);
  }
  error.message = fmt::format("{} refuses this client: {}", home_->identity.name, error.message);
  say(channel, error);
  drop(channel.id, "it was turned away", context);
}

void Link::forget_client(const Channel& channel, Context& context) {
  for (const std::uint64_t ticket : channel.requests) client_requests_.erase(ticket);
  sessions_.erase(channel.ticket);
  context.send(local(Role::porter), msg::ClientLeft{.session = channel.ticket});
}

}  // namespace mesh
