// When a leader notes its election and its members' presence, and when it says nothing.
#include "events/witness.hpp"

#include "support/stage.hpp"

namespace mesh::test {
namespace {

using Sort = msg::EventKind;
using Sights = std::vector<std::pair<Sort, MemberId>>;

constexpr MemberId ann{1};
constexpr MemberId bob{2};

struct Watching : Actor {
  Watching() { stage.give(msg::Start{}); }

  void receive(const Envelope& mail, Context& context) override {
    if (mail.payload.is<msg::Start>()) witness.start(Term{4}, context);
    witness.receive(mail.payload, context);
  }

  void show(msg::Presence of_bob, std::uint64_t announced = 1) {
    stage.give(msg::FleetView{
        .members = {
            {.record = {{.id = ann, .incarnation = announced}},
             .presence = msg::Presence::alive,
             .incarnation = 1},
            {.record = {{.id = bob, .incarnation = 1}}, .presence = of_bob, .incarnation = 1}}});
  }

  Sights noted() {
    const auto note = decode<msg::NoteEvents>(stage.take<msg::Propose>()->body).value();
    CHECK(note.term == Term{4});
    Sights sights;
    for (const msg::FleetEvent& event : note.events) sights.emplace_back(event.kind, event.member);
    return sights;
  }

  Witness witness;
  Stage stage{*this, remote(ann, Role::leadership)};
};

TEST_CASE_FIXTURE(Watching, "a leader notes all that it sees once, and then only changes") {
  show(msg::Presence::lost);
  CHECK(noted() == Sights{{Sort::returned, ann}, {Sort::lost, bob}, {Sort::elected, ann}});
  stage.give(msg::Done{});
  show(msg::Presence::lost);
  stage.pass(1h);
  CHECK(stage.none<msg::Propose>());
  show(msg::Presence::alive);
  CHECK(noted() == Sights{{Sort::returned, bob}});
}

TEST_CASE_FIXTURE(Watching, "a founder notes nothing before it is in the register") {
  show(msg::Presence::unknown, 0);
  CHECK(stage.none<msg::Propose>());
  show(msg::Presence::unknown);
  CHECK(noted() == Sights{{Sort::returned, ann}, {Sort::elected, ann}});
}

TEST_CASE_FIXTURE(Watching, "a refused note is repeated, and what waits behind it is bounded") {
  show(msg::Presence::alive);
  const Sights first = noted();
  stage.give(msg::NotLeader{});
  for (int turn = 0; turn < 50; ++turn) {
    show(msg::Presence::lost);
    show(msg::Presence::alive);
  }
  CHECK(stage.none<msg::Propose>());
  stage.pass(WitnessSettings{}.retry);
  CHECK(noted() == first);
  stage.give(msg::Done{});
  CHECK(noted() == Sights{{Sort::lost, bob}, {Sort::returned, bob}});
}

}  // namespace
}  // namespace mesh::test
