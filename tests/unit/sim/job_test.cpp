// Jobs on the real actors of three members, in virtual time.
#include <doctest/doctest.h>

#include "checkers/grants.hpp"
#include "jobs/dispatcher.hpp"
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

/// Does something once, right after the first step that meets a condition.
class Ambush final : public Observer {
 public:
  using Trigger = std::function<std::optional<Timeline::Event>(const Step&)>;

  Ambush(World& world, Trigger trigger) : world_(world), trigger_(std::move(trigger)) {
    world.watch(*this);
  }

  void on_step(const Step& step) override {
    if (sprung) return;
    auto event = trigger_(step);
    sprung = event.has_value();
    if (sprung) world_.timeline().after_steps(0, std::move(*event));
  }

  bool sprung = false;

 private:
  World& world_;
  Trigger trigger_;
};

TEST_CASE("a submit whose answer is lost, and that the client sends again, makes one job") {
  Trio fleet(5);
  World& world = fleet.world;
  const Ambush ambush(world, [&](const Step& step) {
    std::optional<Timeline::Event> power_cut;
    step.each_sent<msg::Submitted>([&](const Address&, const auto&) {
      power_cut = [&] {
        for (auto& [id, host] : world.hosts()) world.crash(host, Power::off);
        for (auto& [id, host] : world.hosts()) world.start(host);
      };
    });
    return power_cut;
  });
  JobOwner job = fleet.job_of(10, {});
  job.submit();
  fleet.see_through(job);
  CHECK(ambush.sprung);
  CHECK(job.id() == JobId{1});
}

TEST_CASE("a thief that restarts in the middle of its steal leaves nothing stuck") {
  Trio fleet(6);
  World& world = fleet.world;
  const Ambush ambush(world, [&](const Step& step) -> std::optional<Timeline::Event> {
    if (step.self.role != Role::dispatcher) return std::nullopt;
    for (const auto& [member, holder] :
         dynamic_cast<const Dispatcher&>(step.actor).board().holders) {
      if (holder.stealing == LeaseId::none || member == step.host.id()) continue;
      return [&world, &thief = world.hosts().at(member)] {
        world.crash(thief, Power::killed);
        world.start(thief);
      };
    }
    return std::nullopt;
  });
  JobOwner job = fleet.job_of(3000, {.length_us = 2000});
  job.submit();
  REQUIRE(world.run_until([&] { return job.view().done >= 500; }, 1min));
  world.hosts().at(fleet.seats.leader).slowness = 500;
  fleet.see_through(job);
  CHECK(ambush.sprung);
}

TEST_CASE("wall clocks that jump two years ahead and an hour back cost no lease and no election") {
  Trio fleet(7);
  const Term term = fleet.seats.term;
  JobOwner job = fleet.job_of(600, {.length_us = 100'000});
  job.submit();
  for (const std::int64_t jump_ms : {2LL * 365 * 86'400'000, -3'600'000LL}) {
    fleet.world.run_until([] { return false; }, 2s);
    for (auto& [id, host] : fleet.world.hosts()) host.clock.wall_offset_ms += jump_ms;
  }
  fleet.see_through(job);
  CHECK(fleet.seats.term == term);
  CHECK_FALSE(fleet.runs.any_written_off());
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
