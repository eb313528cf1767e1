// What a real link does for clients, with a test as its desk and its porter.
#include "loopback.hpp"
#include "net/join.hpp"

namespace mesh::test::clients_test {

const msg::ClientHello hello{.magic = protocol_magic, .oldest_version = 1, .newest_version = 1};

bool refused_with(const Payload& answer, std::string_view words) {
  const auto refusal = answer.as<msg::Failure>();
  return refusal && refusal->message.find(words) != std::string::npos;
}

struct Lobby {
  explicit Lobby(const LinkSettings& settings = {}) : ann(founder, settings) {
    ann.start(Role::porter);
  }

  Certificate certificate_from(const msg::Identity& issuer) const {
    const Credentials fleet = credentials_of(issuer).value();
    return fleet.authority.issue(fleet.authority_key.value(), Certificate::for_joiner(key),
                                 {.fleet = issuer.fleet, .name = "ada", .client = true});
  }

  std::unique_ptr<RawCaller> call(const Certificate& certificate, const Payload& first) const {
    auto caller = std::make_unique<RawCaller>(ann.address());
    caller->secure(TlsContext(key, certificate, std::nullopt));
    caller->say({.payload = first});
    return caller;
  }

  void as_porter(const Payload& payload, std::uint64_t tag) const {
    ann.post({remote(ann.id(), Role::porter), local(Role::link), tag, payload});
  }

  std::unique_ptr<RawCaller> enter() {
    auto caller = call(certificate_from(founder), hello);
    session = ann.await<msg::ClientArrived>().session;
    as_porter(msg::ClientWelcome{}, session);
    REQUIRE(caller->hear().is<msg::ClientWelcome>());
    return caller;
  }

  /// Plays the desk for one request, and returns it.
  Payload answer(const Payload& answer) {
    const Envelope mail = ann.await_mail<msg::Ask>();
    ann.tell_link(msg::Answer{.kind = answer.kind(), .body = answer.copy()}, mail.tag);
    const msg::Ask ask = mail.payload.as<msg::Ask>().value();
    return {ask.kind, ask.body};
  }

  std::string invite_ada() {
    ann.tell_link(msg::InviteQuery{.ttl_ms = 3'600'000, .client = "ada", .invited_by = "eve"});
    answer(msg::ClientStandings{.revocations = 3});
    return ann.await<msg::Invitation>().token;
  }

  std::unique_ptr<RawCaller> log_in(const std::string& token) const {
    return call(
        Certificate::for_joiner(key),
        msg::ClientLogin{
            .magic = protocol_magic, .oldest_version = 1, .newest_version = 1, .token = token});
  }

  msg::Identity founder = found_fleet("ann");
  LinkedMember ann;
  PrivateKey key = PrivateKey::generate();
  std::uint64_t session = 0;
};

Payload hear_past_beats(RawCaller& caller) {
  for (;;) {
    Payload heard = caller.hear();
    if (!heard.is<msg::LinkPong>()) return heard;
  }
}

TEST_CASE("a login gets a certificate for the token's user, once the log has its key") {
  Lobby lobby;
  const auto caller = lobby.log_in(lobby.invite_ada());
  const auto admit =
      lobby.answer(msg::ClientRecord{.id = 4, .user = "ada"}).as<msg::AdmitClient>().value();
  CHECK(admit ==
        msg::AdmitClient{
            .user = "ada", .key = lobby.key.fingerprint(), .invited_by = "eve", .revocations = 3});
  const auto grant = caller->hear().as<msg::ClientGrant>().value();
  const CertificateSubject subject = Certificate::parse(grant.certificate).value().subject();
  CHECK(subject.client);
  CHECK(subject.name == "ada");
  CHECK(subject.member == MemberId::none);
}

TEST_CASE("a client's token admits no member, and a member's no client") {
  Lobby lobby;
  const auto joined =
      join_fleet({.token = lobby.invite_ada(), .name = "bob", .address = "127.0.0.1:1"}, lobby.key);
  REQUIRE_FALSE(joined);
  CHECK(refused_with(joined.error(), "admits no member"));
  lobby.ann.tell_link(msg::InviteQuery{.ttl_ms = 3'600'000});
  CHECK(refused_with(lobby.log_in(lobby.ann.await<msg::Invitation>().token)->hear(),
                     "admits no client"));
  CHECK(!lobby.ann.take(kind_of<msg::Ask>));
}

TEST_CASE("only root invites a client for root") {
  Lobby lobby;
  lobby.ann.tell_link(msg::InviteQuery{.client = "root", .invited_by = "eve"});
  CHECK(refused_with(lobby.ann.await<msg::Failure>(), "only root"));
  lobby.ann.tell_link(msg::InviteQuery{.client = "root", .invited_by = "root"});
  CHECK(lobby.answer(msg::ClientStandings{}).is<msg::CheckClients>());
}

TEST_CASE("a client's certificate is no member's, and no other is a client's") {
  Lobby lobby;
  const auto as_member =
      lobby.call(lobby.certificate_from(lobby.founder), hello_of(lobby.founder))->hear();
  CHECK(as_member.as<msg::LinkRefusal>().value().message.ends_with("not a member's"));
  CHECK(refused_with(lobby.call(lobby.certificate_from(found_fleet("eve")), hello)->hear(),
                     "no client's certificate"));
  RawCaller member(lobby.ann.address());
  member.secure(certify(lobby.founder, 2, "root"));
  member.say({.payload = hello});
  CHECK(refused_with(member.hear(), "no client's certificate"));
  CHECK(!lobby.ann.take(kind_of<msg::ClientArrived>));
}

TEST_CASE("a client's request goes to the porter under the certificate's user, and nothing else") {
  Lobby lobby;
  const auto caller = lobby.enter();
  caller->say({.to = local(Role::replica),
               .tag = 9,
               .payload = msg::Ask{.request = 5, .user = "root", .runs_member = true}});
  const Envelope mail = lobby.ann.await_mail<msg::Ask>();
  CHECK(mail.to.role == Role::porter);
  CHECK(mail.payload.as<msg::Ask>() == msg::Ask{.request = 5, .user = "ada"});
  lobby.as_porter(msg::Answer{}, mail.tag);
  CHECK(hear_past_beats(*caller).is<msg::Answer>());

  caller->say({.to = local(Role::desk), .payload = msg::Tick{}});
  CHECK(refused_with(hear_past_beats(*caller), "must hold an Ask"));
  CHECK(lobby.ann.await<msg::ClientLeft>().session == lobby.session);
  CHECK(!lobby.ann.take(kind_of<msg::Tick>));
}

TEST_CASE("a client is cut off when it asks before its welcome, or the porter says so") {
  Lobby lobby;
  const auto welcomed = lobby.enter();
  lobby.as_porter(failure("it was revoked"), lobby.session);
  CHECK(refused_with(hear_past_beats(*welcomed), "it was revoked"));
  CHECK(welcomed->is_closed());

  const auto early = lobby.call(lobby.certificate_from(lobby.founder), hello);
  early->say({.payload = msg::Ask{}});
  CHECK(early->is_closed());
  CHECK(!lobby.ann.take(kind_of<msg::Ask>));
}

TEST_CASE("a client's requests beyond its limit wait until earlier ones are answered") {
  Lobby lobby({.max_client_requests = 2});
  const auto caller = lobby.enter();
  Bytes frames;
  for (std::uint64_t request = 1; request <= 3; ++request) {
    append_frame(frames, {.payload = msg::Ask{.request = request}});
  }
  caller->write_securely(frames);
  const std::uint64_t first = lobby.ann.await_mail<msg::Ask>().tag;
  const std::uint64_t second = lobby.ann.await_mail<msg::Ask>().tag;
  CHECK(!lobby.ann.take(kind_of<msg::Ask>));
  lobby.as_porter(msg::Answer{}, first);
  CHECK(lobby.ann.await<msg::Ask>().request == 3);
  caller->say({.payload = msg::Ask{.request = 4}});
  lobby.as_porter(msg::Answer{}, second);
  CHECK(lobby.ann.await<msg::Ask>().request == 4);
}

TEST_CASE("one user's connections are bounded, and one that ends makes room") {
  Lobby lobby({.max_clients_per_user = 1});
  auto first = lobby.enter();
  CHECK(refused_with(lobby.call(lobby.certificate_from(lobby.founder), hello)->hear(),
                     "limit of 1 connections"));
  first.reset();
  lobby.ann.await<msg::ClientLeft>();
  lobby.enter();
}

TEST_CASE("a worker serves no clients") {
  const Lobby lobby;
  const Credentials fleet = credentials_of(lobby.founder).value();
  msg::Identity identity = certify(lobby.founder, 2, "w");
  identity.authority_key.clear();
  identity.certificate =
      fleet.authority
          .issue(fleet.authority_key.value(), Certificate::parse(identity.certificate).value(),
                 {identity.fleet, identity.member, "w", true})
          .der();
  const LinkedMember worker(identity);
  RawCaller caller(worker.address());
  caller.secure(TlsContext(lobby.key, lobby.certificate_from(lobby.founder), std::nullopt));
  caller.say({.payload = hello});
  CHECK(refused_with(caller.hear(), "serves no clients"));
}

}  // namespace mesh::test::clients_test
