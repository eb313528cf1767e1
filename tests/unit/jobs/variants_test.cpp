// One job on cards and cores at once, and a job whose spec is revised.
#include "carded.hpp"
#include "schema/consensus.hpp"

namespace mesh::test::variants_test {

constexpr JobId job{1};
constexpr JobId other{2};

msg::Grant first_of(const std::vector<msg::Grant>& grants, std::uint32_t variant) {
  const auto found = std::find_if(grants.begin(), grants.end(),
                                  [&](const msg::Grant& one) { return one.variant == variant; });
  REQUIRE(found != grants.end());
  return *found;
}

TEST_CASE("each card takes the GPU's variant and no CPU, and the cores take the native one") {
  Carded leader({host_with(2, 2), host_with(2, 0)});
  leader.open(job, 1000, {.programs = {fatbin, native}});
  CHECK(leader.granted(ada) == Resources{2, 0, {{0, 1000}, {1, 1000}}});
  for (const msg::Grant& grant : leader.grants(ada)) {
    CHECK((grant.variant == 0) == (grant.cards != 0));
  }
  const msg::JobView view = leader.describe(job);
  const msg::Share& share = view.shares.at(0);
  REQUIRE(share.variants.size() == 2);
  CHECK(share.variants[0].name == "a.fatbin");
  CHECK(share.variants[0].leased + share.variants[1].leased == share.leased);
  CHECK(view.verdicts.at(0).unsupported.empty());
  CHECK(view.verdicts.at(1).eligible);
  CHECK(view.verdicts.at(1).unsupported.at(0).why == "it has no GPU: no driver");
}

TEST_CASE("a card is lent although its member has no CPU free, or none at all") {
  Carded leader({host_with(1, 1), host_with(0, 1)});
  leader.open(job, 1000);
  leader.open(other, 1000, {.priority = -1, .programs = {fatbin}});
  CHECK(leader.granted(ada) == Resources{1, 0, {{0, 1000}}});
  CHECK(leader.granted(bob) == Resources{0, 0, {{0, 1000}}});
  CHECK(leader.stage.none<msg::Cut>());
}

TEST_CASE("a card that cannot run one variant takes the next, and its neighbour keeps the first") {
  Carded leader({host_with(0, 2)});
  leader.open(job, 1000, {.programs = {fatbin, ptx}});
  for (const msg::Grant& grant : leader.grants(ada)) {
    if (grant.cards == 0b10) leader.refuse(ada, grant, msg::Refusal::unsupported, "needs sm_90");
  }
  CHECK(first_of(leader.grants(ada), 1).cards == 0b10);
  const msg::Verdict verdict = leader.describe(job).verdicts.at(0);
  CHECK(verdict.eligible);
  CHECK(verdict.unsupported ==
        std::vector{msg::UnsupportedVariant{.name = "a.fatbin", .why = "on GPU 1: needs sm_90"}});
}

TEST_CASE("a program that no card supports waits, and one that is unusable fails") {
  Carded leader({host_with(0, 1), host_with(0, 1)});
  leader.open(job, 2, {.programs = {fatbin}});
  leader.refuse(ada, leader.grants(ada).at(0), msg::Refusal::unsupported, "old driver");
  const auto refuse_on_bob = [&](msg::Refusal refusal, const std::string& why) {
    for (auto grants = leader.grants(bob); !grants.empty(); grants = leader.grants(bob)) {
      for (const msg::Grant& grant : grants) leader.refuse(bob, grant, refusal, why);
    }
    leader.stage.pass(1s);
  };
  SUBCASE("unsupported") {
    refuse_on_bob(msg::Refusal::unsupported, "old driver");
    CHECK(leader.stage.none<msg::Propose>());
    CHECK(leader.describe(job).waiting == "2 members: old driver");
  }
  SUBCASE("unusable") {
    refuse_on_bob(msg::Refusal::unusable, "a.cu(3): error");
    CHECK(decode<msg::EndJob>(leader.stage.take<msg::Propose>()->body)->reason == "a.cu(3): error");
  }
}

TEST_CASE("an idle card takes what a core has not started, though that is only 100 ms") {
  msg::JobOpened opened = Leader::job_of(job, 100'100, {.programs = {fatbin, native}});
  opened.inherited = true;
  Carded leader({host_with(1, 1)}, {opened});
  const msg::Grant fast{
      .lease = LeaseId{1}, .job = job, .items = {{0, 100'000}}, .attempt = 1, .slots = 1};
  msg::LeaseState card = Leader::state_of(fast);
  card.owed = fast.items;
  card.cards = 1;
  const msg::LeaseState core{.lease = LeaseId{2},
                             .job = job,
                             .attempt = 1,
                             .slots = 1,
                             .left = 100,
                             .running = {100'000},
                             .done = 1000,
                             .busy_ns = 1'000'000'000,
                             .owed = {{100'000, 100'100}},
                             .variant = 1};
  leader.answer_roll(ada, {card, core});
  leader.finish(ada, fast, 100ms);
  const auto cut = leader.stage.take<msg::Cut>();
  CHECK(cut->lease == core.lease);
  CHECK(cut->count == 99);
  msg::LeaseState confirmed = core;
  confirmed.left = 1;
  confirmed.cut = cut->serial;
  confirmed.given = {{100'001, 100'100}};
  leader.say(ada, confirmed);
  CHECK(first_of(leader.grants(ada), 0).items == confirmed.given);
}

TEST_CASE("leases carry a revised spec, even to a member that has the old one") {
  Leader leader({1});
  leader.open(job, 100);
  const msg::Grant old = leader.grants(ada).at(0);
  leader.start(ada, old);
  msg::JobOpened revised = Leader::job_of(job, 0, {.revision = 1, .sent = "ab"});
  revised.items.clear();
  leader.stage.give(revised);
  leader.finish(ada, old, 1ms);
  const auto start = leader.stage.take<msg::LeaseStart>();
  CHECK(!start->has_spec);
  CHECK(start->grant.at(0).revision == 1);
  CHECK(start->grant.at(0).spec == revised.spec);
}

TEST_CASE("a busy member's card works on as usual, unless the member evicts") {
  Carded leader({host_with(2, 1)});
  msg::Load& load = leader.loads.members.front();
  load.when_busy = msg::WhenBusy::finish;
  load.busy = true;
  leader.show_loads();
  leader.open(job, 100'000, {.programs = {fatbin, native}});
  CHECK(leader.granted(ada) == Resources{1, 0, {{0, 1000}}});
  leader.finish(ada, first_of(leader.grants(ada), 0), 1ms);
  const std::vector<msg::Grant> next = leader.grants(ada);
  REQUIRE(!next.empty());
  CHECK(next.front().variant == 0);
  CHECK(RangeSet{next.front().items}.count() > 1);
  leader.show_loads();
  CHECK(leader.stage.none<msg::Cut>());

  load.when_busy = msg::WhenBusy::evict;
  leader.show_loads();
  CHECK(leader.dispatcher.board().loans.at(next.front().lease).recalled());
}

}  // namespace mesh::test::variants_test
