// What the event book records, drops and keeps, and who may tell it anything.
#include "events/event_book.hpp"

#include <doctest/doctest.h>

#include "api/route.hpp"
#include "blobs/blob_book.hpp"
#include "jobs/job_book.hpp"
#include "net/worker_mail.hpp"
#include "node/commands.hpp"
#include "policy/policy_book.hpp"
#include "schema/consensus.hpp"
#include "services/service_book.hpp"

namespace mesh {
namespace {

using Sort = msg::EventKind;
using Sorts = std::vector<Sort>;

constexpr MemberId ann{1};
constexpr MemberId bob{2};
constexpr MemberId cat{3};

/// Ann leads bob and cat.
struct History {
  History() {
    book.restored(context);
    announce(ann, "ann", 1);
    for (const auto& [id, name] : {std::pair{bob, "bob"}, {cat, "cat"}}) {
      apply(msg::AdmitMember{.name = name, .key = name});
      announce(id, name, 1);
    }
    REQUIRE(news() == Sorts{Sort::joined, Sort::joined, Sort::joined});
  }

  Payload apply(const Payload& command) {
    changes.clear();
    const std::array voters{ann, bob, cat};
    Applying applying{
        .context = context, .term = term, .wall_ms = 5000, .changes = changes, .voters = voters};
    Payload answer = book.apply(command, applying).value();
    for (const msg::RowChange& change : changes) {
      if (change.key.space() != msg::Space::events) continue;
      const auto place = [](const msg::Key& key) { return std::array{key.a(), key.b(), key.c()}; };
      if (change.erase) {
        rows.erase(rows.lower_bound(place(change.key)), rows.upper_bound(place(change.last)));
      } else {
        rows[place(change.key)] = {.key = change.key, .value = change.value};
      }
    }
    return answer;
  }

  void announce(MemberId id, const std::string& name, std::uint64_t incarnation) {
    apply(msg::AnnounceMember{.record = {{.id = id, .name = name, .incarnation = incarnation}}});
  }
  void note(const std::vector<msg::FleetEvent>& events) {
    apply(msg::NoteEvents{.term = term, .events = events});
  }
  void decide(const Payload& decision) {
    apply(msg::Decide{.term = term, .kind = decision.kind(), .body = decision.copy()});
  }

  msg::FleetEvents read(const msg::EventsQuery& query) {
    REQUIRE(book.handle(query, {}, true, context));
    const Payload& answer = std::get<effect::Send>(context.effects().back()).envelope.payload;
    return answer.as<msg::FleetEvents>().value();
  }
  msg::FleetEvent newest() { return read({.limit = 1, .newest = true}).events.at(0); }
  /// Since the last call.
  Sorts news() {
    const msg::FleetEvents page = read({.after = seen, .limit = 100});
    seen = page.last;
    Sorts sorts;
    for (const msg::FleetEvent& event : page.events) sorts.push_back(event.kind);
    return sorts;
  }

  void restart() {
    book.clear();
    for (const auto& [key, row] : rows) REQUIRE(book.restore(row));
  }

  Register members;
  BlobBook blobs;
  PolicyBook policy{blobs};
  ServiceBook services{members, blobs, policy};
  EventBook book{members, services, policy};
  Context context{remote(ann, Role::replica), Instant{}, 0};
  Term term{1};
  std::vector<msg::RowChange> changes;
  std::map<std::array<std::uint64_t, 3>, msg::Row> rows;
  std::uint64_t seen = 0;
};

/// A service on ann has begun to move to bob.
struct Moving : History {
  Moving() {
    const msg::ServiceSpec spec{
        .name = "counter",
        .work = {{.programs = {{.name = "p.so", .hash = "one", .arch = "x"}}, .cpus = 0}},
        .layout = 1,
        .view_limit_bytes = 1U << 30U};
    apply(msg::DeployServices{.services = {spec}});
    decide(msg::PlaceService{.service = service().id, .member = ann});
    decide(msg::BeginMove{.services = {service().id}, .instances = {instance()}, .target = bob});
    REQUIRE(service().move != MoveId::none);
  }

  const msg::ServiceRecord& service() const { return services.table().services.begin()->second; }
  InstanceId instance() const { return service().instance.at(0).id; }
};

TEST_CASE_FIXTURE(History, "a member's restart, modes and removal follow from their commands") {
  announce(bob, "bob", 1);
  apply(msg::SetMode{.name = "bob", .mode = msg::Mode::open});
  apply(msg::RemoveMember{.name = "dan"});
  CHECK(news().empty());

  announce(bob, "bob", 2);
  apply(msg::SetMode{.name = "bob", .mode = msg::Mode::cordoned});
  apply(msg::SetMode{.name = "bob", .mode = msg::Mode::draining});
  CHECK(newest().subject == "draining");
  apply(msg::SetMode{.name = "bob", .mode = msg::Mode::open});
  apply(msg::RemoveMember{.name = "bob"});
  CHECK(news() == Sorts{Sort::returned, Sort::mode, Sort::mode, Sort::mode, Sort::removed});
  CHECK(read({.limit = 1, .newest = true}).members ==
        std::vector<msg::EventMember>{{.id = bob, .name = "bob"}});
}

TEST_CASE_FIXTURE(History, "a loss and an election are recorded once, whoever repeats them") {
  const std::vector<msg::FleetEvent> sight{{.kind = Sort::lost, .member = bob, .amount = 1},
                                           {.kind = Sort::returned, .member = cat, .amount = 1},
                                           {.kind = Sort::elected, .member = ann}};
  note(sight);
  CHECK(news() == Sorts{Sort::lost, Sort::elected});
  restart();
  note(sight);
  CHECK(changes.empty());
  term = Term{2};
  note(sight);
  CHECK(news() == Sorts{Sort::elected});
  CHECK(newest().amount == 2);
  note({{.kind = Sort::returned, .member = bob, .amount = 1}});
  CHECK(news() == Sorts{Sort::returned});
}

TEST_CASE_FIXTURE(History, "a restart is one return, whether it is noted or announced first") {
  const msg::FleetEvent lost{.kind = Sort::lost, .member = bob, .amount = 1};
  const msg::FleetEvent back{.kind = Sort::returned, .member = bob, .amount = 2};
  note({lost, back});
  announce(bob, "bob", 2);
  note({back, lost});
  CHECK(news() == Sorts{Sort::lost, Sort::returned});
}

TEST_CASE_FIXTURE(History, "a note of another term, or of what commands tell, is dropped") {
  apply(msg::NoteEvents{.term = Term{7}, .events = {{.kind = Sort::stolen}}});
  note({{.kind = Sort::removed, .member = bob},
        {.kind = static_cast<Sort>(200)},
        {.kind = Sort::lost, .member = MemberId{9}, .amount = 1}});
  CHECK(news().empty());
}

TEST_CASE_FIXTURE(History, "only a policy that differs is an event") {
  const msg::SetSupply supply{.name = "matlab", .millis = 1000, .user = "ada"};
  apply(supply);
  apply(supply);
  CHECK(news() == Sorts{Sort::policy});
  CHECK(newest().subject == "ada");
  CHECK(newest().amount == 1);
}

TEST_CASE_FIXTURE(Moving, "a move is recorded with its gap, also if a restart comes between") {
  decide(msg::EndMove{.move = service().move, .hand_over = true});
  CHECK(news().empty());
  restart();
  decide(msg::NoteGap{.service = service().id, .instance = instance(), .gap_us = 1500});
  CHECK(newest() == msg::FleetEvent{.serial = 4,
                                    .wall_ms = 5000,
                                    .kind = Sort::moved,
                                    .member = ann,
                                    .other = bob,
                                    .amount = 1500,
                                    .subject = "counter"});
  restart();
  decide(msg::NoteGap{.service = service().id, .instance = instance(), .gap_us = 1500});
  CHECK(news() == Sorts{Sort::moved});
  CHECK(read({}).gaps_us == 1500);
}

TEST_CASE_FIXTURE(Moving, "a move whose target fails before it runs has no gap") {
  decide(msg::EndMove{.move = service().move, .hand_over = true});
  decide(msg::ReleaseService{.service = service().id, .instance = instance()});
  CHECK(news() == Sorts{Sort::moved});
  CHECK(newest().amount == 0);
}

TEST_CASE_FIXTURE(Moving, "a put-back names where the service stays and where it was to go") {
  decide(msg::EndMove{.move = service().move});
  CHECK(news() == Sorts{Sort::put_back});
  CHECK(newest().member == ann);
  CHECK(newest().other == bob);
}

TEST_CASE_FIXTURE(History, "old events and their rows go, and the totals stay") {
  note(std::vector<msg::FleetEvent>(EventLimits::kept + 7, {.kind = Sort::stolen, .times = 2}));
  const std::size_t counters = 1;
  const std::size_t packs = EventLimits::kept / EventLimits::packed;
  CHECK(rows.size() == packs + 10 + counters);
  const msg::FleetEvents oldest = read({.limit = UINT32_MAX});
  CHECK(oldest.first == 11);
  CHECK(oldest.last == EventLimits::kept + 10);
  CHECK(oldest.events.size() == EventLimits::page);
  CHECK(oldest.events.at(0).serial == 11);
  CHECK(oldest.totals.at(raw(Sort::joined)) == 3);
  CHECK(oldest.totals.at(raw(Sort::stolen)) == 2 * (EventLimits::kept + 7));
  CHECK(read({.after = UINT64_MAX, .limit = 5}).events.empty());
  CHECK(read({.limit = 5, .newest = true}).events.at(0).serial == oldest.last - 4);
  restart();
  CHECK(read({.limit = UINT32_MAX}) == oldest);

  note(std::vector<msg::FleetEvent>(EventLimits::packed - 10, {.kind = Sort::stolen}));
  CHECK(rows.size() == packs + counters);
  const msg::FleetEvents later = read({.limit = UINT32_MAX});
  CHECK(later.first == EventLimits::packed + 1);
  restart();
  CHECK(read({.limit = UINT32_MAX}) == later);
}

TEST_CASE_FIXTURE(History, "anyone may read events, and only the leader's actors may note them") {
  const JobBook jobs(blobs, policy);
  const Commands rules(members, book, {jobs, services, blobs, policy});
  const Payload note = msg::NoteEvents{.term = term};
  CHECK(rules.knows(note));
  CHECK(rules.admit(note, {.member = ann}));
  CHECK_FALSE(rules.admit(note, {.member = bob}));
  CHECK_FALSE(rules.admit(note, {.member = ann, .user = "root", .runs_member = true}));
  CHECK_FALSE(route_of(note, Role::client));
  Envelope mail{.from = remote(cat, Role::dispatcher),
                .to = remote(ann, Role::replica),
                .payload = msg::Propose{.kind = note.kind(), .body = note.copy()}};
  CHECK_FALSE(admit_from_worker(mail, "ada"));
  CHECK(rules.admit(msg::EventsQuery{}, {.member = bob, .user = "ada"}));
}

}  // namespace
}  // namespace mesh
