// Letting clients in, turning them out, and passing on their requests.
#include "api/porter.hpp"

#include "schema/jobs.hpp"
#include "support/stage.hpp"

namespace mesh::test {
namespace {

const msg::ClientRecord adas{.id = 1, .user = "ada", .key = "k1"};
const msg::ClientRecord adas_revoked{.id = 1, .user = "ada", .key = "k1", .revoked = true};

struct Lodge {
  Porter porter;
  Stage stage{porter, remote(MemberId{1}, Role::porter)};

  void arrive(std::uint64_t session, const std::string& user = "ada") {
    stage.give(msg::ClientArrived{.session = session, .user = user, .key = "k1"});
  }
  /// Plays the desk for the check that is under way.
  void vouch(std::vector<msg::ClientRecord> records, bool stale = false) {
    const Payload body = msg::ClientStandings{.clients = std::move(records), .addresses = {"a:1"}};
    stage.give(msg::Answer{.stale = stale, .kind = body.kind(), .body = body.copy()},
               local(Role::desk), stage.take<msg::Ask>().tag);
  }
  void ask(const Payload& request) {
    stage.give(msg::Ask{.kind = request.kind(), .body = request.copy(), .user = "ada"},
               local(Role::link), 7);
  }
};

TEST_CASE("a client is welcomed on the leader's word, and turned out when that changes") {
  Lodge lodge;
  lodge.arrive(5);
  CHECK(lodge.stage.none<msg::ClientWelcome>());
  lodge.vouch({adas});
  const auto welcome = lodge.stage.take<msg::ClientWelcome>();
  CHECK(welcome.tag == 5);
  CHECK(welcome->addresses.size() == 1);
  for (int second = 0; second < 20; ++second) {
    lodge.stage.pass(1s);
    lodge.vouch({adas});
  }
  CHECK(lodge.stage.outbox.empty());

  lodge.stage.pass(1s);
  lodge.vouch({adas_revoked});
  const auto refusal = lodge.stage.take<msg::Failure>();
  CHECK(refusal.tag == 5);
  CHECK(refusal->message.starts_with("certificate 1 of ada was revoked"));
  lodge.stage.pass(1min);
  CHECK(lodge.stage.outbox.empty());
}

TEST_CASE("a key that the book lacks, or has for another user, is refused") {
  Lodge lodge;
  lodge.arrive(5);
  lodge.vouch({});
  CHECK(lodge.stage.take<msg::Failure>()->fault == Fault::failed);
  lodge.arrive(6, "root");
  lodge.vouch({adas});
  CHECK(lodge.stage.take<msg::Failure>().tag == 6);
  CHECK(lodge.stage.none<msg::ClientWelcome>());
}

TEST_CASE("an answer to a check from before a client came does not let it in") {
  Lodge lodge;
  lodge.arrive(5);
  lodge.arrive(6);
  lodge.vouch({adas});
  CHECK(lodge.stage.take_all<msg::ClientWelcome>().size() == 1);
  lodge.vouch({adas_revoked});
  CHECK(lodge.stage.take_all<msg::Failure>().size() == 2);
}

TEST_CASE("with no leader nobody gets in, and those who are in stay only through an election") {
  Lodge lodge;
  lodge.arrive(5);
  lodge.vouch({adas});
  lodge.stage.take<msg::ClientWelcome>();
  lodge.arrive(6);
  lodge.vouch({adas}, true);
  CHECK(lodge.stage.none<msg::ClientWelcome>());
  lodge.stage.pass(7s);
  const auto refusal = lodge.stage.take<msg::Failure>();
  CHECK(refusal.tag == 6);
  CHECK(refusal->fault == Fault::unavailable);
  CHECK(lodge.stage.none<msg::Failure>());
  lodge.stage.pass(1s);
  CHECK(lodge.stage.take<msg::Failure>().tag == 5);
}

TEST_CASE("a porter with no clients is idle") {
  Lodge lodge;
  lodge.arrive(5);
  lodge.vouch({adas});
  lodge.stage.take<msg::ClientWelcome>();
  lodge.stage.give(msg::ClientLeft{.session = 5});
  lodge.stage.pass(1h);
  CHECK(lodge.stage.outbox.empty());
}

TEST_CASE("a request goes to the desk, and its answer back under its own tag") {
  Lodge lodge;
  lodge.ask(msg::StatusQuery{});
  const auto passed = lodge.stage.take<msg::Ask>();
  CHECK(passed.to == local(Role::desk));
  CHECK(passed->user == "ada");
  lodge.stage.give(msg::Answer{}, local(Role::desk), passed.tag);
  const auto answer = lodge.stage.take<msg::Answer>();
  CHECK(answer.to == local(Role::link));
  CHECK(answer.tag == 7);
}

TEST_CASE("a client cannot invite, stop the member, or name files on it") {
  const auto submit = [](const msg::JobSpec& spec) {
    return msg::SubmitJob{.spec = encode(spec).copy()};
  };
  for (const Payload& request :
       std::vector<Payload>{msg::InviteQuery{}, msg::StopMember{}, msg::CheckClients{},
                            submit({.send_each = {"{}"}}), submit({.origin = MemberId{1}})}) {
    Lodge lodge;
    lodge.ask(request);
    CHECK(lodge.stage.take<msg::Answer>()->kind == kind_of<msg::Failure>);
    CHECK(lodge.stage.none<msg::Ask>());
  }
}

}  // namespace
}  // namespace mesh::test
