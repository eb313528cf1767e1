// Admits local clients by their user, and keeps their requests apart by tag.
#include "api/gateway.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "api/route.hpp"
#include "api/web_token.hpp"
#include "base/formats.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "schema/web.hpp"

namespace mesh {
namespace {

Payload as_answer(const Payload& body) {
  return msg::Answer{.kind = body.kind(), .body = body.copy()};
}

/// No reading needs these, so a fault in the web server cannot become one of them.
bool is_deed(Route route) {
  return route == Route::command || route == Route::stop || route == Route::link ||
         route == Route::terminal || route == Route::call;
}

}  // namespace

void Gateway::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::Start>()) {
    if (!listener_) {
      context.exit("there is no descriptor for the member's socket; raise `ulimit -n`");
      return;
    }
    // An answer to a gateway that failed must not pass for an answer to this one.
    last_tag_ = static_cast<std::uint64_t>(context.now().time_since_epoch().count());
    sockets().listen(std::move(listener_));
    return;
  }
  if (mail.payload.is<msg::Tick>()) {
    awaits_tick_ = false;
    name_clients(context);
    return;
  }
  const bool wrapped = mail.payload.is<msg::Answer>();
  if (!wrapped && mail.from.role != Role::link) return;
  const auto request = requests_.extract(mail.tag);
  if (!request) return;
  clients_.at(request.mapped().client).requests.erase(mail.tag);
  write(request.mapped(), wrapped ? mail.payload : as_answer(mail.payload));
}

std::optional<Error> Gateway::refusal_for(uid_t uid) const {
  if (!runs_member(uid) && settings_.owner != 0) {
    return failure(
        "this member serves only user {} and root, not user {}; ask as one of them, or name a "
        "state folder of your own with --dir",
        settings_.owner, uid);
  }
  const std::size_t kept = runs_member(uid) ? 0 : settings_.kept_clients;
  if (clients_.size() - unwelcome_.size() + kept >= settings_.max_clients) {
    return unavailable("this member is at its limit of {} clients; try again when one has ended",
                       settings_.max_clients);
  }
  if (runs_member(uid)) return std::nullopt;
  const auto own = std::count_if(clients_.begin(), clients_.end(), [&](const auto& one) {
    return one.second.uid == uid && !one.second.refusal;
  });
  if (static_cast<std::size_t>(own) < settings_.max_user_clients) return std::nullopt;
  return unavailable("one user may have {} clients of this member; try again when one has ended",
                     settings_.max_user_clients);
}

void Gateway::on_accepted(Connection connection, Context& context) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool known =
      ::getsockopt(sockets().descriptor(connection), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  Client client{.frames = FrameReader{},
                .uid = peer.uid,
                .refusal = known ? refusal_for(peer.uid)
                                 : system_failure("the member cannot tell which user is asking")};
  if (client.refusal) {
    if (unwelcome_.size() >= settings_.max_unwelcome) forget(*unwelcome_.begin());
    unwelcome_.insert(connection);
    client.frames.set_limit(settings_.max_unwelcome_frame_bytes);
  } else {
    unnamed_.insert(connection);
  }
  clients_.emplace(connection, std::move(client));
  name_clients(context);
}

void Gateway::name_clients(Context& context) {
  for (const Connection connection : std::exchange(unnamed_, {})) {
    Client& client = clients_.at(connection);
    auto name = names_.of(client.uid, context.now());
    if (!name) {
      unnamed_.insert(connection);
      continue;
    }
    if (*name) {
      client.user = std::move(**name);
    } else {
      client.refusal = name->error();
    }
    if (std::exchange(client.paused, false)) sockets().resume_reading(connection);
    take_requests(connection, context);
  }
  if (!unnamed_.empty() && !std::exchange(awaits_tick_, true)) {
    context.after(settings_.naming_poll, msg::Tick{});
  }
}

void Gateway::on_data(Connection connection, ByteView bytes, Context& context) {
  if (!clients_.contains(connection)) return;
  Client& client = clients_.at(connection);
  client.frames.feed(bytes);
  if (!unnamed_.contains(connection)) {
    take_requests(connection, context);
  } else if (!std::exchange(client.paused, true)) {
    sockets().pause_reading(connection);
  }
}

void Gateway::take_requests(Connection connection, Context& context) {
  // Any request may be the end of its client.
  while (clients_.contains(connection)) {
    Client& client = clients_.at(connection);
    const auto next = client.frames.next();
    if (!next) {
      refuse({connection}, next.error());
      forget(connection);
      return;
    }
    const std::optional<Envelope>& request = *next;
    if (!request) return;
    on_request(connection, client, *request, context);
  }
}

void Gateway::on_request(Connection connection, Client& client, const Envelope& request,
                         Context& context) {
  const Request origin{connection, request.tag};
  auto ask = request.payload.as<msg::Ask>();
  if (client.refusal) {
    refuse(origin, *client.refusal);
    forget(connection);
  } else if (request.from.key > socket_protocol) {
    refuse(origin, failure("this mesh speaks version {} of the socket's protocol, and the member "
                           "version {}; restart the member, so that it runs the newer mesh-node",
                           request.from.key, socket_protocol));
  } else if (!ask) {
    refuse(origin, bad_input("a frame on the member's socket must hold an Ask"));
  } else if (client.requests.size() >= settings_.max_requests) {
    refuse(origin, unavailable("a client may have {} requests unanswered; wait for an answer",
                               settings_.max_requests));
  } else if (ask->kind == kind_of<msg::WebPassQuery>) {
    write(origin, as_answer(web_pass(*ask, client)));
  } else if (const auto known = attribute(*ask, client); !known) {
    refuse(origin, known.error());
  } else {
    requests_[++last_tag_] = origin;
    client.requests.insert(last_tag_);
    context.send(local(Role::desk), *ask, last_tag_);
  }
}

Result<> Gateway::attribute(msg::Ask& ask, const Client& client) const {
  ask.user = client.user;
  ask.runs_member = runs_member(client.uid);
  if (ask.kind != kind_of<msg::AskFor>) return {};
  if (!ask.runs_member) {
    return failure("only root and the member's own user may ask for another, and you are {}",
                   client.user);
  }
  auto other = decode<msg::AskFor>(ask.body);
  // No name would make it a request of the member itself.
  if (!other || other->user.empty()) return bad_input("a request for another must name the user");
  if (!runs_member(other->uid) && settings_.owner != 0) {
    return failure("this member serves only user {} and root, not {}", settings_.owner,
                   other->user);
  }
  const auto routing = route_of({other->kind, other->body}, Role::gateway);
  if (!routing) return routing.error();
  if (is_deed(routing->route)) return bad_input("that request cannot be made for another user");
  ask.kind = other->kind;
  ask.body = std::move(other->body);
  ask.user = std::move(other->user);
  ask.runs_member = runs_member(other->uid);
  return {};
}

Payload Gateway::web_pass(const msg::Ask& ask, const Client& client) const {
  if (settings_.web_origin.empty()) return msg::WebPass{};
  const auto query = decode<msg::WebPassQuery>(ask.body);
  if (!query || query->ttl_ms == 0 || query->ttl_ms > to_ms(longest_web_token)) {
    return bad_input("a token lasts from 1ms to {}", format_duration(longest_web_token));
  }
  const WebClaims claims{client.uid, client.user, web_clock_ms() + query->ttl_ms};
  return msg::WebPass{.origin = settings_.web_origin,
                      .token = sign_web_token(claims, settings_.web_secret),
                      .user = claims.user,
                      .expires_ms = claims.expires_ms};
}

void Gateway::refuse(Request request, const Error& error) {
  write(request, as_answer(error));
}

void Gateway::write(Request request, const Payload& answer) {
  if (sockets().unsent(request.client) > settings_.max_unsent_bytes) {
    log::warning("a client has left more than {} unread, and is disconnected",
                 format_size(settings_.max_unsent_bytes));
    forget(request.client);
    return;
  }
  Bytes frame;
  append_frame(frame, {.from = local(Role::gateway),
                       .to = local(Role::client),
                       .tag = request.client_tag,
                       .payload = answer});
  sockets().write(request.client, frame);
}

void Gateway::on_closed(Connection connection, Context& /*context*/) {
  forget(connection);
}

void Gateway::forget(Connection connection) {
  const auto client = clients_.extract(connection);
  if (!client) return;
  for (const std::uint64_t tag : client.mapped().requests) requests_.erase(tag);
  unwelcome_.erase(connection);
  unnamed_.erase(connection);
  sockets().abort(connection);
}

}  // namespace mesh
