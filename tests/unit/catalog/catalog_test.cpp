// Messages and states as text: what shows, what is cut short, and what never shows.
#include "catalog/catalog.hpp"

#include <doctest/doctest.h>

#include <map>
#include <ostream>

#include "base/state_walk.hpp"
#include "schema/api.hpp"
#include "schema/jobs.hpp"
#include "schema/link.hpp"

namespace mesh {
namespace {

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

Payload asked(const Payload& request) {
  return msg::Ask{.request = 7, .kind = request.kind(), .body = request.copy()};
}

struct Keeper final : Actor {
  void receive(const Envelope& /*mail*/, Context& /*context*/) override {}
  bool show_state(Archive& archive) override { return walk_state(*this, archive); }

  bool ready = true;
  std::map<std::uint64_t, std::string> names;
  std::vector<Payload> mail;
  MESH_STATE(ready, names, mail)
};

TEST_CASE("kinds and actors have names") {
  CHECK(name_of(kind_of<msg::Tick>) == "Tick");
  CHECK(name_of(Kind{0xabc}) == "00000abc");
  CHECK(name_of(local(Role::desk)) == "desk");
  CHECK(name_of(local(Role::worker, 3)) == "worker/3");
}

TEST_CASE("a message shows the fields that are set, and the message inside it") {
  CHECK(to_text(msg::Done{}) == "Done {}");
  CHECK(to_text(msg::Exited{.role = Role::lease, .key = 4}) == "Exited {role: lease, key: 4}");
  CHECK(to_text(asked(msg::Tick{.serial = 2})) == "Ask {request: 7, body: Tick {serial: 2}}");
  CHECK(jobs_in(asked(msg::CancelJob{.job = JobId{9}})) == std::vector{JobId{9}});
}

TEST_CASE("text is escaped, and long text and long vectors are cut short") {
  CHECK(to_text(msg::Failure{.message = "a\x1b[2J\n\"\xc2\x9b"}) ==
        R"(Failure {message: "a\x1b[2J\x0a\x22\xc2\x9b"})");
  CHECK(to_text(msg::Failure{.message = std::string(10'000, 'x')}).size() < 200);
  const msg::Status status{.warnings = std::vector<std::string>(20, "w")};
  CHECK(to_text(status) ==
        R"(Status {warnings: ["w", "w", "w", "w", "w", "w", "w", "w", ... 20 in all]})");
}

TEST_CASE("keys, tokens and a job's environment are left out, however deep they lie") {
  const Bytes secret = to_bytes(as_bytes("secret"));
  const Payload spec = msg::JobSpec{.name = "shown", .env = {"PASSWORD=secret"}};
  CHECK(has(to_text(asked(msg::SubmitJob{.spec = spec.copy()})), "shown"));
  for (const Payload& message : std::vector<Payload>{
           msg::Invitation{.token = "secret"}, msg::JoinRequest{.token = "secret"},
           msg::AdmitMember{.key = "secret"}, msg::JoinGrant{.authority_key = secret},
           msg::Identity{.key = secret, .known = {{.key = "secret"}}},
           msg::SubmitJob{.spec = spec.copy()}}) {
    const std::string text = to_text(asked(message));
    INFO(text);
    CHECK(has(text, name_of(message.kind()) + " {"));
    CHECK_FALSE(has(text, "secret"));
    CHECK_FALSE(has(text, "115, 101"));
  }
}

TEST_CASE("bytes that are no sound message are only counted") {
  CHECK(to_text({kind_of<msg::Status>, Bytes(5, 0xff)}) == "Status (5 bytes that cannot be read)");
  CHECK(to_text({1, Bytes{}}) == "00000001 (0 bytes that cannot be read)");
  Payload nested = msg::Done{};
  for (int depth = 0; depth < 20; ++depth) nested = asked(nested);
  CHECK(has(to_text(nested), "cannot be read"));
}

TEST_CASE("a state is indented lines, with the first elements of each list") {
  Keeper keeper;
  keeper.names = {{1, "one\n"}, {2, "two"}};
  CHECK(state_text(keeper, 1) ==
        "ready: true\nnames: (2)\n  -\n    key: 1\n    value: \"one\\x0a\"\nmail: none\n");
}

TEST_CASE("a state's text is bounded, whatever the state holds") {
  Keeper keeper;
  keeper.mail = {msg::Failure{.message = std::string(1'000'000, 'x')}};
  CHECK(has(state_text(keeper), "- Failure (1000"));
  keeper.mail.assign(100'000, msg::Tick{.serial = 1});
  const std::string text = state_text(keeper, SIZE_MAX);
  CHECK(text.size() < 1'100'000);
  CHECK(text.ends_with("the rest is left out\n"));
}

}  // namespace
}  // namespace mesh
