// How the leader lends cards to commands.
#include "carded.hpp"

namespace mesh::test::cards_test {

constexpr JobId first{1};
constexpr JobId second{2};
constexpr JobId third{3};
using Cards = std::vector<CardSet>;

TEST_CASE("three items that want a card each get the two that there are, and one waits") {
  Carded leader({host_with(8, 2), host_with(8, 0)});
  leader.open(first, 3, {.gpu_millis = 1000});
  CHECK(leader.granted(ada) == Resources{2, 0, {{0, 1000}, {1, 1000}}});
  CHECK(leader.grants(bob).empty());
  CHECK(leader.describe(first).verdicts.at(1).why == "it has no GPU: no driver");
  leader.open(second, 1, {.gpu_millis = 1});
  CHECK(leader.describe(second).verdicts.at(0).why ==
        "GPU 0 is busy with job 1; GPU 1 is busy with job 1");
}

TEST_CASE("shares fill one card of the fleet before another is begun") {
  Carded leader({host_with(8, 2), host_with(8, 2)});
  leader.open(first, 3, {.gpu_millis = 250});
  leader.open(second, 1, {.gpu_mem_bytes = 200});
  CHECK(leader.granted(ada).cards == CardShares{{0, 950}});
  CHECK(leader.granted(bob).cards.empty());
  leader.open(third, 1, {.gpu_millis = 2000});
  CHECK(leader.cards_granted(bob) == Cards{0b11});
}

TEST_CASE("a card that is foreign or set aside is not given out, until it is free again") {
  Carded leader({host_with(8, 2)});
  leader.loads.members[0].gpus = {{.foreign = true}, {.set_aside = "it fell off the bus"}};
  leader.show_loads();
  leader.open(first, 1, {.gpu_millis = 1000});
  CHECK(leader.describe(first).waiting ==
        "1 member: someone outside mesh is computing on GPU 0; GPU 1 is set aside: it fell off the "
        "bus");
  leader.loads.members[0].gpus[1] = {};
  leader.show_loads();
  CHECK(leader.cards_granted(ada) == Cards{0b10});

  leader.loads.members[0].gpus[1].foreign = true;
  leader.show_loads();
  const auto cut = leader.stage.take<msg::Cut>();
  CHECK(cut->count == UINT64_MAX);
  CHECK_MESSAGE(cut->stop.empty(), "what runs may finish");
}

TEST_CASE("no card is lent before its member has said who uses it") {
  Carded leader({host_with(8, 1)});
  leader.loads = {};
  leader.show_loads();
  leader.open(first, 1, {.gpu_millis = 1000});
  CHECK(leader.describe(first).waiting == "1 member: has not yet said who uses its GPUs");
}

TEST_CASE("a cancelled item's card is lent again only when its holder says that it has gone") {
  Carded leader({host_with(8, 1)});
  leader.open(first, 1, {.gpu_millis = 1000});
  const msg::Grant running = leader.grants(ada).at(0);
  leader.start(ada, running);
  leader.open(second, 1, {.gpu_millis = 1000});
  leader.stage.give(msg::JobAdvanced{.job = first, .settled = running.items, .over = true});
  leader.stage.pass(1s);
  CHECK(leader.grants(ada).empty());
  leader.say(ada, {.lease = running.lease, .job = first, .cut = 2, .given = running.items});
  CHECK(leader.grants(ada).at(0).job == second);
}

TEST_CASE("a job that waits for a card recalls the work on it, and leaves the CPUs to others") {
  Carded leader({host_with(4, 1)});
  leader.open(first, 100, {.gpu_millis = 1000});
  const std::vector<msg::Grant> held = leader.grants(ada);
  leader.open(second, 1, {.priority = 1, .gpu_millis = 1000});
  CHECK(leader.stage.take_all<msg::Cut>().size() == held.size());
  leader.open(third, 100);
  CHECK(leader.granted(ada).cpus == 4);
  CHECK(leader.stage.none<msg::Cut>());
  leader.grants(ada);
  for (const msg::Grant& grant : held) leader.finish(ada, grant, 1s);
  const std::vector<msg::Grant> next = leader.grants(ada);
  REQUIRE(next.size() == 1);
  CHECK(next.front().job == second);
}

TEST_CASE("an item of two cards empties the two that later jobs hold, and no other") {
  Carded leader({host_with(8, 3)});
  leader.open(first, 1, {.priority = 2, .gpu_millis = 1000});
  leader.open(second, 100, {.gpu_millis = 1000});
  const std::vector<msg::Grant> held = leader.grants(ada);
  leader.open(third, 1, {.priority = 1, .gpu_millis = 2000});
  for (const msg::Grant& grant : held) {
    if (grant.job == second) leader.finish(ada, grant, 1s);
  }
  CHECK(leader.cards_granted(ada) == Cards{0b110});
}

TEST_CASE("a new leader books the cards that it finds held") {
  msg::JobOpened opened = Leader::job_of(first, 1, {.gpu_millis = 500});
  opened.inherited = true;
  Carded leader({host_with(8, 2)}, {opened});
  msg::LeaseState state{
      .lease = LeaseId{1}, .job = first, .attempt = 1, .slots = 2, .left = 1, .owed = {{0, 1}}};
  SUBCASE("on the card that they run on") {
    state.cards = 0b10;
    leader.answer_roll(ada, {state});
    CHECK(leader.granted(ada).cards == CardShares{{1, 500}});
    CHECK(leader.grants(ada).empty());
  }
  SUBCASE("but ends a lease that the job could not have") {
    state.cards = 0b11;
    leader.answer_roll(ada, {state});
    CHECK(leader.stage.take<msg::EndLease>()->lease == state.lease);
  }
}

TEST_CASE("a service's card is recalled, and is reported as held while a worker has a context") {
  Carded leader({host_with(8, 1)});
  leader.open(first, 1, {.programs = {fatbin}});
  const msg::Grant grant = leader.grants(ada).at(0);
  const std::vector<msg::GpuBooking> whole{{ada, 0, 1000}};
  const auto held = [&] {
    leader.stage.give(msg::Reserve{.gpus = {{ada, 0, 500}}}, local(Role::scheduler));
    return leader.stage.take_all<msg::JobGrants>().back()->gpus;
  };
  CHECK(held() == whole);
  CHECK(leader.stage.take<msg::Cut>()->lease == grant.lease);
  leader.finish(ada, grant, 1s);
  leader.stage.give(msg::Holdings{.term = Leader::term, .session = 1, .cards = whole},
                    remote(ada, Role::executor));
  CHECK(held() == whole);
  leader.stage.pass(3s);
  CHECK(held().empty());
}

}  // namespace mesh::test::cards_test
