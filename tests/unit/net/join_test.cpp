// Identities, tokens, and joining through a real link.
#include "net/join.hpp"

#include <sys/stat.h>

#include <future>

#include "base/files.hpp"
#include "loopback.hpp"
#include "net/token.hpp"
#include "support/scratch.hpp"

namespace mesh::test {
namespace {

template <class T>
bool fails_with(const Result<T>& result, std::string_view words) {
  return !result && result.error().message.find(words) != std::string::npos;
}

struct Doorstep {
  std::string invite(std::uint64_t ttl_ms) {
    ann.tell_link(msg::InviteQuery{.ttl_ms = ttl_ms});
    return ann.await<msg::Invitation>().token;
  }

  /// Plays the desk for one request.
  msg::AdmitMember answer(const Payload& answer) {
    const Envelope mail = ann.await_mail<msg::Ask>();
    ann.tell_link(msg::Answer{.kind = answer.kind(), .body = answer.copy()}, mail.tag);
    return decode<msg::AdmitMember>(mail.payload.as<msg::Ask>().value().body).value();
  }

  Result<msg::Identity> join() const { return join_fleet(settings, key); }

  msg::Identity founder = found_fleet("ann");
  LinkedMember ann{founder};
  PrivateKey key = PrivateKey::generate();
  JoinSettings settings{
      .token = invite(3'600'000), .name = "bob", .address = "127.0.0.1:7422", .retry_pause = 1ms};
};

TEST_CASE("an identity is stored for its owner alone, and damage to it is noticed") {
  const Scratch scratch;
  const std::string path = scratch / "identity";
  msg::Identity identity = found_fleet("ann");
  REQUIRE(save_identity(path, identity));
  struct stat status {};
  REQUIRE(::stat(path.c_str(), &status) == 0);
  CHECK((status.st_mode & 0777U) == 0600U);
  REQUIRE(load_identity(path));
  CHECK(load_identity(path)->key == identity.key);

  identity.key[0] ^= 1U;
  REQUIRE(save_identity(path, identity));
  CHECK(fails_with(load_identity(path), "damaged"));
  CHECK(fails_with(load_identity(scratch.write("empty", "")), "damaged"));
  REQUIRE(replace_file(path, encode(msg::Identity{.format = 2}).bytes()));
  CHECK(fails_with(load_identity(path), "newer"));
}

TEST_CASE("a token is one plain word that only its own fleet accepts, until it expires") {
  const PrivateKey key = PrivateKey::generate();
  const msg::JoinClaims claims{.fleet = "f", .addresses = {"[::1]:1"}, .expires_ms = 1000};
  const std::string token = make_token(claims, key);
  for (const char letter : token)
    CHECK((std::isalnum(letter) != 0 || letter == '-' || letter == '_'));
  REQUIRE(check_token(" " + token + "\r\n", key, 999));
  CHECK(*check_token(token, key, 999) == claims);
  CHECK(fails_with(check_token(token, key, 1000), "expired"));
  CHECK(fails_with(check_token(token, PrivateKey::generate(), 0), "not made by this fleet"));
}

TEST_CASE("a token that is cut short or mistyped anywhere is bad input") {
  const std::string token = make_token({.addresses = {"a:1"}}, PrivateKey::generate());
  for (std::size_t place = 0; place < token.size(); ++place) {
    std::string mistyped = token;
    mistyped[place] = token[place] == 'A' ? 'B' : 'A';
    for (const std::string& text : {token.substr(0, place), mistyped}) {
      const auto claims = read_token(text);
      REQUIRE(!claims);
      CHECK(claims.error().fault == Fault::bad_input);
    }
  }
}

TEST_CASE("an address is a host and a port") {
  CHECK(parse_endpoint("[::1]:7421")->host == "::1");
  CHECK(parse_endpoint("[::1]:7421")->text() == "[::1]:7421");
  CHECK(parse_endpoint("node-3.lab:0")->port == 0);
  for (const char* text : {"", "host", ":1", "host:", "host:65536", "host:-1", "::1:7", "a b:1"}) {
    CHECK_MESSAGE(!parse_endpoint(text), text);
  }
  CHECK(parse_endpoint(std::string(253, 'h') + ":1"));
  const auto too_long = parse_endpoint(std::string(254, 'h') + ":1");
  REQUIRE(!too_long);
  CHECK(too_long.error().message == "a host's name has at most 253 characters, not 254");
  CHECK(is_loopback_address("127.0.1.1:1"));
  CHECK(!is_loopback_address("127.example:1"));
}

TEST_CASE("a joiner waits out an election, and gets a certificate that the fleet's links accept") {
  Doorstep step;
  auto joining = std::async(std::launch::async, [&] { return step.join(); });
  step.answer(unavailable("no leader"));
  const msg::AdmitMember asked = step.answer(msg::Admitted{.member = MemberId{2}, .name = "bob-2"});
  CHECK(asked == msg::AdmitMember{
                     .name = "bob", .address = "127.0.0.1:7422", .key = step.key.fingerprint()});
  const auto identity = joining.get();
  REQUIRE(identity);
  CHECK(identity->name == "bob-2");

  const LinkedMember bob(*identity);
  bob.list({step.ann.record(), bob.record()});
  bob.send(founder_id, 1);
  CHECK(step.ann.await_mail<msg::Tick>().from.member == MemberId{2});
}

TEST_CASE("the register's refusal reaches the joiner") {
  Doorstep step;
  auto joining = std::async(std::launch::async, [&] { return step.join(); });
  step.answer(bad_input("the name is taken"));
  CHECK(fails_with(joining.get(), "does not admit bob: the name is taken"));
}

TEST_CASE("a join that must not be is refused before the desk hears of it") {
  Doorstep step;
  msg::JoinClaims claims = *read_token(step.settings.token);
  std::string reason;
  SUBCASE("an expired token") {
    step.settings.token = step.invite(0);
    reason = "ann of fleet " + step.founder.fleet + " does not admit bob: the token expired";
  }
  SUBCASE("a token with the right pin and the wrong MAC") {
    step.settings.token = make_token(claims, PrivateKey::generate());
    reason = "not made by this fleet";
  }
  SUBCASE("a token that pins another authority") {
    claims.authority = "another";
    step.settings.token =
        make_token(claims, credentials_of(step.founder).value().authority_key.value());
    reason = "ann of fleet " + step.founder.fleet + ", which the token does not vouch for";
  }
  SUBCASE("another protocol version") {
    step.settings.versions = {8, 8};
    reason = "protocol version 8 and ann speaks protocol version 1";
  }
  CHECK(fails_with(step.join(), reason));
  CHECK(!step.ann.take(kind_of<msg::Ask>));
}

TEST_CASE("a fleet that does not run is unavailable, at a named address") {
  auto step = std::make_unique<Doorstep>();
  JoinSettings settings = step->settings;
  settings.patience = {};
  const std::string address = step->ann.address();
  step.reset();
  const auto joined = join_fleet(settings, PrivateKey::generate());
  REQUIRE(fails_with(joined, address));
  CHECK(joined.error().fault == Fault::unavailable);
}

}  // namespace
}  // namespace mesh::test
