// Issuing and revoking clients' certificates.
#include "fleet/client_book.hpp"

#include <doctest/doctest.h>

namespace mesh::client_book_test {

struct Shelf {
  Register members;
  ClientBook book{members};
  Context context{remote(founder, Role::replica), Instant{}, 0};
  std::map<std::pair<std::uint64_t, std::uint64_t>, msg::Row> rows;

  Payload apply(const Payload& command) {
    std::vector<msg::RowChange> changes;
    Applying applying{.context = context, .wall_ms = 5000, .changes = changes};
    std::optional<Payload> answer = book.apply(command, applying);
    for (const msg::RowChange& change : changes) {
      rows[{change.key.a(), change.key.b()}] = {.key = change.key, .value = change.value};
      if (change.erase) rows.erase({change.key.a(), change.key.b()});
    }
    return answer ? *answer : members.apply(command, applying).value();
  }

  template <Message Answer>
  Answer read(const Payload& question) {
    REQUIRE(book.handle(question, {}, true, context));
    return std::get<effect::Send>(context.effects().back()).envelope.payload.as<Answer>().value();
  }

  std::uint64_t new_token() { return read<msg::ClientStandings>(msg::CheckClients{}).revocations; }
  Payload admit(const std::string& user, const std::string& key, std::uint64_t token) {
    return apply(
        msg::AdmitClient{.user = user, .key = key, .invited_by = "root", .revocations = token});
  }
  std::uint64_t log_in(const std::string& user, const std::string& key) {
    return admit(user, key, new_token()).as<msg::ClientRecord>().value().id;
  }
  std::size_t revoke(const msg::RevokeClients& revocation) {
    return apply(revocation).as<msg::ClientRecords>().value().clients.size();
  }
  bool stands(const std::string& key) {
    const auto known = read<msg::ClientStandings>(msg::CheckClients{.keys = {key}}).clients;
    return !known.empty() && !known.front().revoked;
  }
  void restart() {
    book.clear();
    for (const auto& [key, row] : rows) REQUIRE(book.restore(row));
  }
};

bool refused_with(const Payload& answer, std::string_view words) {
  const auto refusal = answer.as<msg::Failure>();
  return refusal && refusal->message.find(words) != std::string::npos;
}

TEST_CASE("certificates are numbered from 1, and a key belongs to one of them") {
  Shelf shelf;
  CHECK(shelf.log_in("ada", "k1") == 1);
  CHECK(shelf.log_in("bob", "k2") == 2);
  CHECK(shelf.log_in("ada", "k1") == 1);
  CHECK(refused_with(shelf.admit("bob", "k1", 0), "certificate 1"));
  CHECK(shelf.stands("k1"));
  CHECK_FALSE(shelf.stands("k3"));
  CHECK(shelf.read<msg::ClientRecords>(msg::ClientsQuery{}).clients.size() == 2);
  CHECK(shelf.read<msg::ClientRecords>(msg::ClientsQuery{.user = "bob"}).clients.at(0).id == 2);
  for (const char* name : {"", "0", "-x", "a b", "a/b"}) {
    CHECK(refused_with(shelf.admit(name, "k4", 0), "cannot name a user"));
  }
  CHECK(refused_with(shelf.admit("1000", "k4", 0), "not a number"));
}

TEST_CASE("a revocation ends one certificate and its user's tokens, also after a restart") {
  Shelf shelf;
  const std::uint64_t old_token = shelf.new_token();
  shelf.log_in("ada", "k1");
  shelf.log_in("ada", "k2");
  CHECK(shelf.revoke({.id = 1}) == 1);
  CHECK(shelf.revoke({.id = 1}) == 0);
  CHECK(refused_with(shelf.apply(msg::RevokeClients{.id = 9}), "no certificate 9"));
  shelf.restart();
  CHECK_FALSE(shelf.stands("k1"));
  CHECK(shelf.stands("k2"));
  CHECK(refused_with(shelf.admit("ada", "k3", old_token), "void"));
  CHECK(shelf.admit("bob", "k4", old_token).is<msg::ClientRecord>());
  CHECK(refused_with(shelf.admit("ada", "k1", shelf.new_token()), "certificate 1"));
  CHECK(shelf.log_in("ada", "k3") == 4);
}

TEST_CASE("revoking a user ends all of that user's, and tokens that were never used") {
  Shelf shelf;
  shelf.log_in("ada", "k1");
  shelf.log_in("bob", "k2");
  shelf.log_in("ada", "k3");
  CHECK(shelf.revoke({.user = "ada"}) == 2);
  CHECK(shelf.stands("k2"));
  const std::uint64_t token = shelf.new_token();
  CHECK(shelf.revoke({.user = "cy"}) == 0);
  CHECK(refused_with(shelf.admit("cy", "k4", token), "void"));
}

TEST_CASE("a full book forgets its oldest revoked certificate, and otherwise refuses") {
  Shelf shelf;
  for (std::size_t index = 0; index < ClientLimits::certificates; ++index) {
    const std::string user = fmt::format("u{}", index / ClientLimits::certificates_per_user);
    shelf.admit(user, fmt::format("k{}", index + 1), 0);
  }
  CHECK(refused_with(shelf.admit("u0", "new", 0), "u0 is at the limit"));
  CHECK(refused_with(shelf.admit("ada", "new", 0), "the fleet is at its limit"));
  shelf.revoke({.id = 7});
  CHECK(shelf.log_in("ada", "new") == ClientLimits::certificates + 1);
  shelf.restart();
  CHECK(shelf.book.find(7) == nullptr);
  CHECK_FALSE(shelf.stands("k7"));
}

TEST_CASE("a token stays void when its user's revocation is no longer remembered") {
  Shelf shelf;
  for (std::size_t index = 0; index <= ClientLimits::bars; ++index) {
    shelf.revoke({.user = fmt::format("u{}", index)});
  }
  CHECK(shelf.rows.size() == ClientLimits::bars + 1);
  shelf.restart();
  CHECK(refused_with(shelf.admit("u0", "k1", 0), "void"));
  CHECK(shelf.log_in("u0", "k1") == 1);
}

TEST_CASE("clients are told of members that are not workers, and a recovery revokes them") {
  Shelf shelf;
  shelf.apply(msg::AnnounceMember{
      .record = {{.id = founder, .name = "a", .address = "a:1", .key = "a", .incarnation = 1}}});
  shelf.apply(msg::AdmitMember{.name = "b", .address = "b:1", .key = "b"});
  shelf.apply(msg::AdmitMember{.name = "w", .address = "w:1", .key = "w", .worker = true});
  const auto addresses = [&] {
    return shelf.read<msg::ClientStandings>(msg::CheckClients{}).addresses;
  };
  CHECK(addresses() == std::vector<std::string>{"a:1", "b:1"});
  shelf.log_in("ada", "k1");
  CHECK(shelf.apply(msg::RecoverFleet{.survivor = founder}).is<msg::Done>());
  CHECK_FALSE(shelf.stands("k1"));
  CHECK(addresses() == std::vector<std::string>{"a:1"});
}

}  // namespace mesh::client_book_test
