// A member's side of joining: it makes tokens, and certifies those who bring one.
#include <algorithm>

#include "base/log.hpp"
#include "base/sha256.hpp"
#include "net/link.hpp"
#include "net/token.hpp"

namespace mesh {

void Link::on(const msg::InviteQuery& query, Context& context) {
  if (!credentials_.authority_key) {
    context.reply(failure("{} joined as a worker, so it cannot invite; run this on another member",
                          home_->identity.name));
    return;
  }
  if (query.client.empty()) {
    context.reply(make_invitation(query, 0, context));
  } else {
    invite_client(query, context);
  }
}

msg::Invitation Link::make_invitation(const msg::InviteQuery& query, std::uint64_t revocations,
                                      const Context& context) {
  const bool loopback = is_loopback_address(home_->address);
  msg::JoinClaims claims{.fleet = home_->identity.fleet,
                         .authority = sha256(home_->identity.authority),
                         .addresses = {home_->address},
                         .expires_ms = context.wall_ms() + to_ms(from_ms(query.ttl_ms)),
                         .worker = query.worker,
                         .former_fleets = home_->identity.former_fleets,
                         .invited_by = query.invited_by,
                         .client = query.client,
                         .revocations = revocations};
  for (const auto& [member, route] : routes_) {
    if (claims.addresses.size() >= settings_.max_token_addresses) break;
    const Channel* channel = find(route.control.open);
    if (channel != nullptr && !channel->subject.worker && !route.address.empty() &&
        (loopback || !is_loopback_address(route.address))) {
      claims.addresses.push_back(route.address);
    }
  }
  return {.token = make_token(claims, *credentials_.authority_key),
          .address = home_->address,
          .loopback = loopback};
}

Result<msg::JoinClaims> Link::check_join(const Channel& channel, const msg::JoinRequest& request,
                                         std::uint64_t wall_ms) const {
  const ProtocolRange versions{request.oldest_version, request.newest_version};
  if (!versions.overlaps(settings_.versions)) {
    return failure("the joiner speaks {} and {} speaks {}; upgrade the older one", versions.text(),
                   home_->identity.name, settings_.versions.text());
  }
  if (!credentials_.authority_key) return unavailable("it is a worker, and admits nobody");
  auto claims = check_token(request.token, *credentials_.authority_key, wall_ms);
  if (!claims) return claims.error();
  if (const auto meant = check_is_for_member(*claims); !meant) return meant.error();
  if (channel.key.empty()) return failure("its key is not an Ed25519 key");
  if (const auto endpoint = parse_endpoint(request.address); !endpoint) return endpoint.error();
  return claims;
}

void Link::on_join(Channel& channel, const msg::JoinRequest& request, Context& context) {
  channel.subject.name = printable(request.name);
  const auto claims = check_join(channel, request, context.wall_ms());
  if (!claims) {
    refuse_join(channel, claims.error(), context);
    return;
  }
  channel.joins_as_worker = claims->worker;
  channel.phase = Phase::admitting;
  channel.waited = {};
  channel.ticket = next_serial(context);
  const Payload admit = msg::AdmitMember{.name = request.name,
                                         .rename = request.rename,
                                         .address = request.address,
                                         .key = channel.key,
                                         .worker = claims->worker,
                                         .invited_by = claims->invited_by};
  ask_desk(admit, channel.ticket, context);
}

void Link::ask_desk(const Payload& request, std::uint64_t ticket, Context& context) {
  context.send(local(Role::desk),
               msg::Ask{.request = random_number(), .kind = request.kind(), .body = request.copy()},
               ticket);
}

void Link::on(msg::Answer answer, Context& context) {
  const Payload body{answer.kind, std::move(answer.body)};
  if (const auto invitation = invitations_.extract(context.tag())) {
    finish_invitation(invitation.mapped(), body, context);
    return;
  }
  const auto waiting = std::find_if(half_open_.begin(), half_open_.end(), [&](Connection one) {
    return channels_.at(one).phase == Phase::admitting && channels_.at(one).ticket == context.tag();
  });
  if (waiting == half_open_.end() || !credentials_.authority_key) return;
  const PrivateKey& authority_key = *credentials_.authority_key;
  Channel& channel = channels_.at(*waiting);
  if (const auto client = body.as<msg::ClientRecord>()) {
    certify_client(channel, *client);
    return;
  }
  auto admitted = body.as<msg::Admitted>();
  if (!admitted) {
    refuse_join(channel, body.as<msg::Failure>().value_or(unavailable("the fleet has no leader")),
                context);
    return;
  }
  if (home_->before_admitting) {
    if (const auto ready = home_->before_admitting(); !ready) {
      refuse_join(channel, ready.error(), context);
      return;
    }
  }
  const bool worker = channel.joins_as_worker;
  const Certificate certificate = credentials_.authority.issue(
      authority_key, channel.tls.peer_chain().front(),
      {home_->identity.fleet, admitted->member, admitted->name, worker});
  // The grant may list this process's own record.
  home_->ever_opened = true;
  log::info("{} joins as member {}", admitted->name, raw(admitted->member));
  say(channel, msg::JoinGrant{.member = admitted->member,
                              .name = admitted->name,
                              .certificate = certificate.der(),
                              .authority = home_->identity.authority,
                              .authority_key = worker ? Bytes{} : home_->identity.authority_key,
                              .members = std::move(admitted->members),
                              .former_fleets = home_->identity.former_fleets});
  // The joiner hangs up once it has read that, or else the sweep does.
  channel.ticket = 0;
}

void Link::refuse_join(Channel& channel, Error error, const Context& context) {
  error.message =
      fmt::format("{} does not admit {}: {}", own_title(), channel.subject.name, error.message);
  warn(channel, printable(error.message), context);
  say(channel, error);
  discard(channel.id);
}

}  // namespace mesh
