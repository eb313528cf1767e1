// Finds a member that the token vouches for, and asks it for a certificate.
#include "net/join.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "base/sha256.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"
#include "net/token.hpp"

namespace mesh {
namespace {

using Clock = std::chrono::steady_clock;

/// One try at one address. Fault::unavailable means that trying again may help.
class JoinAttempt {
 public:
  JoinAttempt(const JoinSettings& settings, const msg::JoinClaims& claims, const TlsContext& tls,
              std::string address)
      : settings_(settings),
        claims_(claims),
        address_(std::move(address)),
        session_(tls, TlsSession::Side::dialler) {}

  Result<msg::JoinGrant> run() {
    DialOutcome dialled = dial_and_wait(address_, settings_.connect_timeout);
    if (!dialled.socket) return unreachable(dialled.why);
    socket_ = std::move(dialled.socket);
    deadline_ = Clock::now() + settings_.connect_timeout;
    while (!session_.established()) {
      if (const auto moved = exchange(); !moved) return moved.error();
    }
    if (const auto trusted = check_member(); !trusted) return trusted.error();
    if (is_loopback_address(settings_.address) && !peer_is_on_this_host(socket_.get())) {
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
    const std::vector<Certificate> chain = session_.peer_chain();
    const CertificateSubject subject = chain.front().subject();
    const bool pinned = std::any_of(chain.begin(), chain.end(), [&](const Certificate& one) {
      return sha256(one.der()) == claims_.authority && chain.front().signed_by(one);
    });
    if (pinned && subject.member != MemberId::none) return {};
    return failure(
        "{} holds a token for fleet {}, but {} is {} of fleet {}, which the token does not vouch "
        "for; get a new token with `mesh invite`",
        settings_.name, claims_.fleet, address_, subject.name, subject.fleet);
  }

  Result<msg::JoinGrant> ask() {
    Bytes frame;
    append_frame(frame, {.to = local(Role::link),
                         .payload = msg::JoinRequest{.magic = protocol_magic,
                                                     .oldest_version = settings_.versions.oldest,
                                                     .newest_version = settings_.versions.newest,
                                                     .token = settings_.token,
                                                     .name = settings_.name,
                                                     .rename = settings_.rename,
                                                     .address = settings_.address}});
    if (const auto sent = session_.send(frame); !sent) return unreachable(sent.error().message);
    deadline_ = Clock::now() + settings_.answer_timeout;
    frames_.set_limit(max_frame_bytes);
    for (;;) {
      if (const auto moved = exchange(); !moved) return moved.error();
      const auto next = frames_.next();
      if (!next) return unreachable(next.error().message);
      const std::optional<Envelope>& answer = *next;
      if (!answer) continue;
      if (auto grant = answer->payload.as<msg::JoinGrant>()) return std::move(*grant);
      return answer->payload.as<msg::Failure>().value_or(unreachable("its answer makes no sense"));
    }
  }

  bool wait_for(short events) const {
    pollfd wanted{.fd = socket_.get(), .events = events};
    const std::uint64_t left_ms = to_ms(deadline_ - Clock::now());
    return left_ms > 0 && ::poll(&wanted, 1, static_cast<int>(left_ms)) == 1;
  }

  /// Sends what is waiting, then reads once.
  Result<> exchange() {
    const Bytes output = session_.take_output();
    for (ByteView rest = output; !rest.empty();) {
      if (!wait_for(POLLOUT)) return unreachable("it does not answer");
      const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0) return unreachable(errno_text(errno));
      rest = rest.subspan(static_cast<std::size_t>(sent));
    }
    if (!wait_for(POLLIN)) return unreachable("it does not answer");
    std::array<std::uint8_t, 16384> block{};
    const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), 0);
    if (got <= 0) return unreachable("it closed the connection");
    const auto taken = session_.receive({block.data(), static_cast<std::size_t>(got)}, frames_);
    if (!taken) return unreachable(taken.error().message);
    return {};
  }

  const JoinSettings& settings_;
  const msg::JoinClaims& claims_;
  std::string address_;
  TlsSession session_;
  FrameReader frames_{0};
  Descriptor socket_;
  Instant deadline_;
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
  const Instant deadline = Clock::now() + settings.patience;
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
    if (Clock::now() >= deadline) {
      return unavailable("{}check that the fleet runs and that this host can reach it", reasons);
    }
    std::this_thread::sleep_for(settings.retry_pause);
  }
}

}  // namespace mesh
