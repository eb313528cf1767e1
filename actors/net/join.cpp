// Finds a member that the token vouches for, and asks it for a certificate.
#include "net/join.hpp"

#include <thread>

#include "base/sha256.hpp"
#include "net/endpoint.hpp"
#include "net/outgoing_call.hpp"
#include "net/token.hpp"

namespace mesh {
namespace {

using JoinClock = std::chrono::steady_clock;

/// One try at one address. Fault::unavailable means that trying again may help.
class JoinAttempt {
 public:
  JoinAttempt(const JoinSettings& settings, const msg::JoinClaims& claims, const TlsContext& tls,
              std::string address)
      : settings_(settings), claims_(claims), address_(std::move(address)), call_(tls) {}

  Result<msg::JoinGrant> run() {
    if (const auto opened = call_.open(address_, settings_.connect_timeout); !opened) {
      return unreachable(opened.error().message);
    }
    if (const auto trusted = check_member(); !trusted) return trusted.error();
    if (is_loopback_address(settings_.address) && !peer_is_on_this_host(call_.socket())) {
      return bad_input(
          "the fleet at {} is on another host, which cannot reach this member at {}; add "
          "--listen 0.0.0.0:7421",
          address_, settings_.address);
    }
    return ask();
  }

 private:
  Error unreachable(std::string_view why) const {
    return unavailable("cannot reach fleet {} at {}: {}", claims_.fleet, address_, why);
  }

  /// The token is a secret, so this comes before it is sent.
  Result<> check_member() const {
    if (call_.is_member_under(claims_.authority)) return {};
    const CertificateSubject subject = call_.peer();
    return failure(
        "{} holds a token for fleet {}, but {} is {} of fleet {}, which the token does not vouch "
        "for; get a new token with `mesh invite`",
        settings_.name, claims_.fleet, address_, subject.name, subject.fleet);
  }

  Result<msg::JoinGrant> ask() {
    const auto answer = call_.ask(msg::JoinRequest{.magic = protocol_magic,
                                                   .oldest_version = settings_.versions.oldest,
                                                   .newest_version = settings_.versions.newest,
                                                   .token = settings_.token,
                                                   .name = settings_.name,
                                                   .rename = settings_.rename,
                                                   .address = settings_.address},
                                  settings_.answer_timeout);
    if (!answer) return unreachable(answer.error().message);
    if (auto grant = answer->as<msg::JoinGrant>()) return std::move(*grant);
    return answer->as<msg::Failure>().value_or(unreachable("its answer makes no sense"));
  }

  const JoinSettings& settings_;
  const msg::JoinClaims& claims_;
  std::string address_;
  OutgoingCall call_;
};

Result<msg::Identity> identity_from(msg::JoinGrant grant, const msg::JoinClaims& claims,
                                    const PrivateKey& key) {
  msg::Identity identity{.fleet = claims.fleet,
                         .member = grant.member,
                         .name = std::move(grant.name),
                         .key = key.secret(),
                         .certificate = std::move(grant.certificate),
                         .authority = std::move(grant.authority),
                         .authority_key = std::move(grant.authority_key),
                         .shared = true,
                         .known = std::move(grant.members),
                         .former_fleets = std::move(grant.former_fleets)};
  if (sha256(identity.authority) != claims.authority || !credentials_of(identity)) {
    return failure("fleet {} sent a certificate that does not fit this member", claims.fleet);
  }
  return identity;
}

}  // namespace

Result<msg::Identity> join_fleet(const JoinSettings& settings, const PrivateKey& key) {
  const auto claims = read_token(settings.token);
  if (!claims) return claims.error();
  const TlsContext tls(key, Certificate::for_joiner(key), std::nullopt);
  const Instant deadline = JoinClock::now() + settings.patience;
  for (;;) {
    // A refusal may be one member's alone, so the others are still asked before it stands.
    std::optional<Error> refusal;
    std::string reasons;
    for (const std::string& address : claims->addresses) {
      auto grant = JoinAttempt(settings, *claims, tls, address).run();
      if (grant) return identity_from(std::move(*grant), *claims, key);
      if (!refusal && grant.error().fault != Fault::unavailable) refusal = grant.error();
      reasons += grant.error().message + "; ";
    }
    if (refusal) return *refusal;
    if (JoinClock::now() >= deadline) {
      return unavailable("{}check that the fleet runs and that this host can reach it", reasons);
    }
    std::this_thread::sleep_for(settings.retry_pause);
  }
}

}  // namespace mesh
