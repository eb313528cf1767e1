// When quick failures set a member aside, and when they must not.
#include "jobs/sidelines.hpp"

#include <doctest/doctest.h>

#include "base/random.hpp"

namespace mesh::test::sidelines_test {

constexpr MemberId one{1};
constexpr MemberId two{2};
constexpr MemberId hole{3};
const WorkScope sweep{"ada", JobId{1}};

struct Bench {
  Sidelines::Changes note(const WorkScope& job, MemberId member, std::uint64_t successes,
                          std::uint64_t failures) {
    now += 1ms;
    return sidelines.note(
        {job, member, successes, failures}, [&](const WorkScope&) { return working; }, now);
  }

  /// A whole job of one item.
  void single(const std::string& user, MemberId member, bool succeeds) {
    const WorkScope job{user, JobId{++last_job}};
    note(job, member, succeeds ? 1 : 0, succeeds ? 0 : 1);
    sidelines.forget(job);
  }

  std::string standing(MemberId member, const WorkScope& job = sweep) const {
    const Sideline* found = sidelines.find(job, member);
    return found == nullptr ? "" : found->why(now);
  }

  Sidelines sidelines;
  std::set<MemberId> working{one, two, hole};
  Instant now{1h};
  std::uint64_t last_job = 100;
};

TEST_CASE_FIXTURE(Bench, "a member is held back before others have had time to succeed") {
  CHECK(note(sweep, hole, 0, 2).resting.empty());
  CHECK(note(sweep, hole, 0, 4).resting.size() == 1);
  CHECK(standing(hole) ==
        "held back: 6 items of job 1 failed quickly there, and others have not; tried again in 2s");

  CHECK(note(sweep, one, 5, 0).proven.empty());
  CHECK(note(sweep, two, 10, 0).proven.size() == 1);
  CHECK(standing(hole).starts_with(
      "set aside: 6 items of job 1 failed quickly there, while 15 succeeded elsewhere"));
  CHECK(standing(one).empty());
  CHECK(standing(hole, {"ada", JobId{2}}).empty());
}

TEST_CASE_FIXTURE(Bench, "each failed trial makes the rest longer, and a success ends it") {
  note(sweep, one, 50, 0);
  note(sweep, hole, 0, 3);
  CHECK(note(sweep, hole, 0, 9).resting.empty());
  for (const Duration rest : std::vector<Duration>{8s, 32s, 128s, 512s, 10min, 10min}) {
    now = sidelines.find(sweep, hole)->until;
    CHECK(standing(hole).ends_with("on trial now"));
    CHECK(note(sweep, hole, 0, 1).resting.size() == 1);
    CHECK(sidelines.find(sweep, hole)->until - now == rest);
  }
  CHECK(note(sweep, hole, 1, 0).cleared.size() == 1);
  CHECK(sidelines.empty());
}

TEST_CASE_FIXTURE(Bench, "a member that breaks after long service is noticed within a few items") {
  for (const MemberId member : {one, two, hole}) note(sweep, member, 100'000, 300);
  note(sweep, hole, 0, 6);
  note(sweep, one, 10, 0);
  CHECK(standing(hole).starts_with("set aside"));
}

TEST_CASE_FIXTURE(Bench, "two bad members do not excuse each other") {
  note(sweep, two, 0, 40);
  note(sweep, hole, 0, 40);
  note(sweep, one, 4, 0);
  CHECK(standing(two).starts_with("set aside"));
  CHECK(standing(hole).starts_with("set aside"));
}

TEST_CASE_FIXTURE(Bench, "nobody stays aside for a job that fails everywhere") {
  SUBCASE("from the start") {}
  SUBCASE("from some item on") {
    for (const MemberId member : working) note(sweep, member, 500, 0);
  }
  for (const MemberId member : working) CHECK(note(sweep, member, 0, 20).proven.empty());
  CHECK(sidelines.empty());
}

TEST_CASE_FIXTURE(Bench, "a member that alone has the job's items is not held back") {
  working = {hole};
  note(sweep, hole, 0, 100);
  CHECK(sidelines.empty());
}

TEST_CASE("a job that fails at random sets nobody aside") {
  Random random(1);
  for (const std::uint64_t percent : {5, 30, 50, 80, 97}) {
    Bench bench;
    std::size_t proven = 0;
    for (int item = 0; item < 30'000; ++item) {
      const bool fails = random.next() % 100 < percent;
      const MemberId member{1 + random.next() % 3};
      proven += bench.note(sweep, member, fails ? 0 : 1, fails ? 1 : 0).proven.size();
    }
    CHECK(proven == 0);
    CHECK(bench.sidelines.empty());
  }
}

TEST_CASE_FIXTURE(Bench, "a stream of one user's jobs sets a member aside for that user alone") {
  for (int job = 0; job < 4; ++job) single("ada", hole, false);
  CHECK(standing(hole).starts_with("held back: 4 jobs of ada"));
  for (int job = 0; job < 25; ++job) single("ada", one, true);
  CHECK(standing(hole).starts_with("set aside: 4 jobs of ada"));
  CHECK(standing(hole, {"bob", JobId{2}}).empty());

  SUBCASE("another user's success does not clear it") {
    single("bob", hole, true);
    CHECK_FALSE(sidelines.empty());
    single("ada", hole, true);
  }
  SUBCASE("a pardon does") {
    CHECK(sidelines.pardon(hole).size() == 1);
    single("ada", hole, false);
  }
  CHECK(sidelines.empty());
}

TEST_CASE_FIXTURE(Bench, "a user who tries a broken command again and again keeps every member") {
  for (int job = 0; job < 100; ++job) single("ada", one, true);
  working = {hole};
  for (int job = 0; job < 20; ++job) single("ada", hole, false);
  CHECK(sidelines.empty());
}

TEST_CASE_FIXTURE(Bench, "an ended job, and the stalest of too many users, are forgotten") {
  note(sweep, hole, 0, 5);
  sidelines.forget(sweep);
  CHECK(sidelines.empty());

  for (int job = 0; job < 4; ++job) single("ada", hole, false);
  for (std::size_t user = 0; user < sideline_settings.users; ++user) {
    REQUIRE_FALSE(sidelines.empty());
    single(std::to_string(user), one, true);
  }
  CHECK(sidelines.empty());
}

}  // namespace mesh::test::sidelines_test
