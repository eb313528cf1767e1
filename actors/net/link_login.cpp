// A member's side of `mesh login`: it makes clients' tokens, and certifies those who bring one.
#include "base/log.hpp"
#include "net/client_name.hpp"
#include "net/link.hpp"
#include "net/token.hpp"

namespace mesh {

/// The token has to say how many revocations came before it, which the desk finds out.
void Link::invite_client(const msg::InviteQuery& query, Context& context) {
  if (const auto sound = check_client_name(query.client); !sound) {
    context.reply(bad_input("--client: {}", sound.error().message));
  } else if (query.worker) {
    context.reply(bad_input("a token is for a client or for a worker; keep one"));
  } else if (query.client == "root" && query.invited_by != "root") {
    context.reply(failure("only root may invite a client for root; name another user"));
  } else {
    if (invitations_.size() >= settings_.max_invitations) {
      context.answer(invitations_.extract(invitations_.begin()).mapped().asker,
                     unavailable("{} invitations wait for a leader already; try again",
                                 settings_.max_invitations));
    }
    const std::uint64_t ticket = next_serial(context);
    invitations_[ticket] = {context.asker(), query};
    ask_desk(msg::CheckClients{}, ticket, context);
  }
}

void Link::finish_invitation(const Invitation& invitation, const Payload& answer,
                             Context& context) {
  if (const auto standings = answer.as<msg::ClientStandings>()) {
    context.answer(invitation.asker,
                   make_invitation(invitation.query, standings->revocations, context));
  } else {
    context.answer(invitation.asker,
                   answer.as<msg::Failure>().value_or(unavailable("the fleet has no leader")));
  }
}

Result<msg::JoinClaims> Link::check_login(const Channel& channel, const msg::ClientLogin& login,
                                          std::uint64_t wall_ms) const {
  if (auto fit = check_greeting({login.oldest_version, login.newest_version}); !fit) {
    return fit.error();
  }
  auto claims = check_token(login.token, *credentials_.authority_key, wall_ms);
  if (!claims) return claims;
  if (const auto meant = check_is_for_client(*claims); !meant) return meant.error();
  if (channel.key.empty()) return failure("its key is not an Ed25519 key");
  return claims;
}

void Link::on_login(Channel& channel, const msg::ClientLogin& login, Context& context) {
  channel.subject.name = "this client";
  const auto claims = check_login(channel, login, context.wall_ms());
  if (!claims) {
    refuse_join(channel, claims.error(), context);
    return;
  }
  channel.phase = Phase::admitting;
  channel.waited = {};
  channel.ticket = next_serial(context);
  ask_desk(msg::AdmitClient{.user = claims->client,
                            .key = channel.key,
                            .invited_by = claims->invited_by,
                            .hostname = printable(login.hostname),
                            .revocations = claims->revocations},
           channel.ticket, context);
}

void Link::certify_client(Channel& channel, const msg::ClientRecord& record) {
  const Certificate certificate = credentials_.authority.issue(
      *credentials_.authority_key, channel.tls.peer_chain().front(),
      {.fleet = home_->identity.fleet, .name = record.user, .client = true});
  log::info("a client of {} gets certificate {}", record.user, record.id);
  say(channel,
      msg::ClientGrant{.id = record.id, .user = record.user, .certificate = certificate.der()});
  // The client hangs up once it has read that, or else the sweep does.
  channel.ticket = 0;
}

}  // namespace mesh
