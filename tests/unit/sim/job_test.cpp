// Jobs on the real actors of three members, in virtual time.
#include <doctest/doctest.h>

#include "checkers/grants.hpp"
#include "scenarios/job_owner.hpp"
#include "schema/consensus.hpp"

namespace mesh::sim {
namespace {

/// Three members of two CPUs, once all three vote.
struct Trio : Observer {
  explicit Trio(std::uint64_t seed) : world(seed) {
    world.watch(*this);
    for (int i = 0; i < 3; ++i) world.add_member(2);
    REQUIRE(world.run_until([&] { return seats.ready && seats.voters.size() == 3; }, 1min));
    world.run_until([] { return false; }, 1s);
  }

  void on_step(const Step& step) override {
    const auto news = step.mail.payload.as<msg::Leadership>();
    if (news && news->ready) seats = *news;
  }

  JobOwner job_of(std::uint64_t count, const Items& items) {
    return {
        world, runs, {.segments = {{1, 1, count}}, .command = {"sim"}, .setup = items.to_setup()}};
  }

  void see_through(JobOwner& job) {
    job.conclude();
    const bool ended =
        world.run_until([&] { return job.concluded() && grants.all_returned(); }, 1h);
    REQUIRE_MESSAGE(ended, world.failure().value_or("the job did not end"));
    CHECK(job.view().state == msg::JobState::done);
  }

  World world;
  ItemRuns runs{world};
  Grants grants{world};
  msg::Leadership seats;
};

std::uint64_t hash_of_a_job_that_loses_its_leader(std::uint64_t seed) {
  Trio fleet(seed);
  JobOwner job = fleet.job_of(3000, {.seed = seed, .length_us = 10'000});
  job.submit();
  REQUIRE(fleet.world.run_until([&] { return job.view().done >= 1000; }, 1min));
  const msg::Leadership before = fleet.seats;
  fleet.world.crash(fleet.world.hosts().at(before.leader), Power::killed);
  fleet.see_through(job);
  CHECK(fleet.seats.term > before.term);
  return fleet.world.hash();
}

TEST_CASE("a job outlives its leader, and the same seed gives the same run") {
  const std::uint64_t hash = hash_of_a_job_that_loses_its_leader(1);
  CHECK(hash_of_a_job_that_loses_its_leader(1) == hash);
  CHECK(hash_of_a_job_that_loses_its_leader(2) != hash);
}

TEST_CASE("a member ten times slower gets a tenth as much, and does not hold up the end") {
  Trio fleet(3);
  fleet.world.hosts().at(MemberId{2}).slowness = 10;
  JobOwner job = fleet.job_of(2100, {.length_us = 20'000});
  job.submit();
  fleet.see_through(job);
  // At best, 2,100 items of 20 ms on 4.2 slots' worth of speed take 10 s.
  CHECK(job.view().elapsed_ms < 10'700);
  CHECK(job.view().shares.at(1).done == doctest::Approx(100).epsilon(0.2));
  CHECK(fleet.runs.repeats() == 0);
}

TEST_CASE("what a member that slows to a crawl has not started is stolen, and nothing runs twice") {
  Trio fleet(4);
  JobOwner job = fleet.job_of(6000, {.length_us = 2000});
  job.submit();
  REQUIRE(fleet.world.run_until([&] { return job.view().done >= 2000; }, 1min));
  fleet.world.hosts().at(MemberId{3}).slowness = 500;
  fleet.see_through(job);
  // Its leases alone would have taken it over two minutes.
  CHECK(job.view().elapsed_ms < 5000);
  CHECK(fleet.runs.repeats() == 0);
}

}  // namespace
}  // namespace mesh::sim
