// Lets services settle under a steady, noisy load, and then gives one a reason to leave.
#include "scenarios/scripts.hpp"

namespace mesh::sim {
namespace {

/// Several cool-downs.
constexpr Duration steady_time = 5min;
constexpr Duration time_to_leave = 3min;

void deploy(const Stage& stage) {
  Random& random = stage.world.random();
  for (auto& [id, host] : stage.world.hosts()) {
    host.background = static_cast<double>(random.below(25)) / 100;
    host.noise = static_cast<double>(5 + random.below(15)) / 100;
    host.when_busy = msg::WhenBusy::finish;
  }
  msg::DeployServices all;
  const bool crowded = random.one_in(2);
  for (std::uint64_t count = 1 + random.below(4); count > 0; --count) {
    Conduct conduct = stage.services.random_conduct();
    conduct.period_ms = 1000;
    conduct.cpu_percent = 10 + random.below(50);
    all.services.push_back(program_spec(fmt::format("s{}", count), conduct));
    if (crowded)
      all.services.back().work.front().on = {stage.world.hosts().begin()->second.record.name};
  }
  if (all.services.size() > 1 && random.one_in(2)) {
    all.channels.push_back({.name = "pair", .from = "s1", .to = "s2"});
  }
  stage.services.deploy(all);
  stage.services.await_running(1min);
  stage.services.owners().front().keep_calling(4s);
}

void steer(const Stage& stage, msg::Steering steering) {
  const auto done = std::make_shared<bool>();
  stage.world.ask(msg::SteerScheduler{.steering = steering},
                  [done](const Payload& answer, bool) { *done = answer.is<msg::Done>(); });
  stage.await([&] { return *done; }, 1min, "the scheduler cannot be steered");
}

}  // namespace

void balance(const Stage& stage) {
  Random& random = stage.world.random();
  const ServiceRecords& records = stage.checkers.records;
  deploy(stage);
  stage.pass(steady_time);
  stage.expect(records.moves().size() <= stage.services.owners().size(),
               "under a steady load there are more moves than services");
  stage.services.await_running(1min);
  if (stage.world.failure()) return;

  const ServiceOwner& owner = stage.services.owners().front();
  const auto place = [&] { return records.named(owner.spec().name)->instance.at(0).member; };
  Host& host = stage.world.hosts().at(place());
  if (random.one_in(2)) {
    World::set_owner(host, true);
  } else {
    const bool pauses = random.one_in(2);
    if (pauses) steer(stage, msg::Steering::pause);
    host.background = 1.5;
    if (pauses) {
      stage.pass(time_to_leave);
      steer(stage, msg::Steering::resume);
    }
  }
  stage.await([&] { return place() != host.id(); }, time_to_leave,
              "a service stays on a host that is overloaded, or wanted by its owner");
  stage.expect(owner.calls_unknown() == 0, "a call went unanswered, with no fault");
  World::set_owner(host, false);
}

}  // namespace mesh::sim
