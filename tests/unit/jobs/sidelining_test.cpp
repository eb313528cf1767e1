// The dispatcher keeps a job from a member on which it fails quickly.
#include "leader.hpp"

namespace mesh::test::sidelining_test {

constexpr JobId job{1};

/// Both members have items of a large job, and bob has failed its first three.
struct Holed : Leader {
  Holed() : Leader({2, 2}) {
    for (msg::MemberView& member : fleet.members) member.record[0].host[0].as_root = true;
    show_fleet();
    open(job, 100'000, {.user = "eve"});
    of_ada = grants(ada);
    of_bob = grants(bob);
    report(bob, 0, 3);
  }

  void report(MemberId member, std::uint64_t successes, std::uint64_t failures) {
    stage.give(msg::JobAdvanced{
        .job = job, .member = member, .successes = successes, .quick_failures = failures});
    stage.pass();
  }

  /// Has bob end its leases, and returns those that it gets next.
  std::vector<msg::Grant> empty_bob() {
    for (const msg::Grant& grant : std::exchange(of_bob, {})) finish(bob, grant, 1ms);
    return grants(bob);
  }

  std::string why() { return describe(job).verdicts.at(1).why; }

  std::vector<msg::SidelineView> listed() {
    stage.give(msg::SidelinesQuery{});
    return stage.take<msg::SidelineViews>()->sidelines;
  }

  std::vector<msg::Grant> of_ada;
  std::vector<msg::Grant> of_bob;
};

TEST_CASE_FIXTURE(Holed, "what a failing member has not started is recalled, and it gets no more") {
  const auto cuts = stage.take_all<msg::Cut>();
  CHECK(cuts.size() == of_bob.size());
  for (const auto& cut : cuts) CHECK(cut->count == UINT64_MAX);
  CHECK(empty_bob().empty());
  CHECK(why().starts_with("held back"));
  CHECK(listed().empty());

  report(ada, 50, 0);
  CHECK(why().starts_with("set aside: 3 items of job 1 failed quickly there"));
  CHECK(listed().at(0).user == "eve");

  open(JobId{2}, 1, {.user = "ada"});
  CHECK(grants(bob).at(0).job == JobId{2});
}

TEST_CASE_FIXTURE(Holed, "a trial is one item for each slot, and a success ends it") {
  empty_bob();
  stage.pass(sideline_settings.first_rest + 200ms);
  std::uint64_t items = 0;
  for (const msg::Grant& grant : grants(bob)) items += RangeSet{grant.items}.count();
  CHECK(items == 2);
  report(bob, 1, 0);
  CHECK(why().empty());
  CHECK_FALSE(grants(bob).empty());
}

TEST_CASE_FIXTURE(Holed, "a member is lent to again") {
  REQUIRE(empty_bob().empty());
  SUBCASE("when it is the last that can run the job") {
    fleet.members[0].record[0].mode = msg::Mode::cordoned;
  }
  SUBCASE("when it is uncordoned") {
    ++fleet.members[1].record[0].version;
  }
  SUBCASE("when the job fails on the other too") {
    report(ada, 0, 1);
  }
  show_fleet();
  CHECK_FALSE(grants(bob).empty());
}

}  // namespace mesh::test::sidelining_test
