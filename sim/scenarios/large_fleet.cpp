// Measures how busy a large fleet keeps on short items, and what that costs its leader.
#include <utility>

#include "scenarios/script_jobs.hpp"

namespace mesh::sim {
namespace {

struct LargeFleetSettings {
  Duration item = 100ms;
  /// From the submit.
  Duration warm_up = 1s;
  /// One period of the monitors, and so a whole number of every other.
  Duration steady = 2s;
  /// From the loss, until after the leader has given up the silent and lent their items again.
  Duration after_loss = 4500ms;
  Duration tail = 500ms;
  double least_busy = 0.95;
};
constexpr LargeFleetSettings large_fleet_settings;

/// Sums the time that items run and the leader's traffic, for as long as it lives.
class FleetMeter final : public Observer {
 public:
  struct Reading {
    double busy_s = 0;
    /// Between the leader and other members, both ways.
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    Duration leaders_work{};
  };

  explicit FleetMeter(const Stage& stage)
      : world_(stage.world), leader_(stage.consensus.leader()), stopwatch_(stage.stopwatch) {
    world_.watch(*this);
    if (stopwatch_ != nullptr) world_.timer = this;
  }
  ~FleetMeter() override {
    world_.unwatch(*this);
    world_.timer = nullptr;
  }
  FleetMeter(const FleetMeter&) = delete;
  FleetMeter& operator=(const FleetMeter&) = delete;

  /// Since the last one.
  Reading take() {
    advance();
    return std::exchange(reading_, {});
  }

  void on_item_start(const ItemRun& /*run*/) override {
    advance();
    ++running_;
  }
  void on_item_end(const ItemRun& /*run*/, Ending /*ending*/) override {
    advance();
    --running_;
  }
  void on_crash(const Host& /*host*/) override {
    advance();
    running_ = 0;
    for (const auto& [id, host] : world_.hosts()) running_ += host.item_cpus;
  }
  void on_work_start(const Host& host) override {
    if (host.id() == leader_) work_began_ = stopwatch_();
  }
  void on_work_end(const Host& host) override {
    if (host.id() == leader_) reading_.leaders_work += stopwatch_() - work_began_;
  }
  void on_step(const Step& step) override {
    const bool leaves = step.self.role == Role::link && step.mail.to.member != step.host.id() &&
                        step.mail.to.member != MemberId::none;
    if (leaves && (step.host.id() == leader_ || step.mail.to.member == leader_)) {
      ++reading_.messages;
      reading_.bytes += step.mail.payload.bytes().size();
    }
  }

 private:
  void advance() {
    const Duration passed = world_.now() - std::exchange(counted_, world_.now());
    reading_.busy_s += to_seconds(passed) * static_cast<double>(running_);
  }

  World& world_;
  MemberId leader_;
  Stopwatch stopwatch_;
  Reading reading_;
  std::uint64_t running_ = 0;
  Instant counted_;
  Duration work_began_{};
};

double cpus_alive(World& world) {
  double cpus = 0;
  for (const auto& [id, host] : world.hosts()) {
    if (host.has_process()) cpus += host.record.host.front().cpus;
  }
  return cpus;
}

void measure_phase(const Stage& stage, FleetMeter& meter, Duration span, const std::string& name) {
  meter.take();
  stage.pass(span);
  const FleetMeter::Reading reading = meter.take();
  const double busy = reading.busy_s / to_seconds(span) / cpus_alive(stage.world);
  const double member_s = static_cast<double>(stage.world.hosts().size()) * to_seconds(span);
  stage.figures[name + ", % busy"] = 100 * busy;
  stage.figures[name + ", leader's messages a member and second"] =
      static_cast<double>(reading.messages) / member_s;
  stage.figures[name + ", leader's bytes a member and second"] =
      static_cast<double>(reading.bytes) / member_s;
  if (stage.stopwatch != nullptr) {
    stage.figures[name + ", leader's us a member and second"] =
        to_seconds(reading.leaders_work) * 1e6 / member_s;
  }
  stage.expect(busy >= large_fleet_settings.least_busy,
               fmt::format("{}, the members are only {:.1f}% busy", name, 100 * busy));
}

/// Every tenth, so that one with a seat is often among them. The leader stays.
void lose_a_tenth(const Stage& stage) {
  const Power fate = stage.seed % 2 == 0 ? Power::killed : Power::off;
  const MemberId leader = stage.consensus.leader();
  const std::uint64_t digit = (raw(leader) + 1 + stage.world.random().below(9)) % 10;
  for (auto& [id, host] : stage.world.hosts()) {
    if (raw(id) % 10 == digit) stage.world.crash(host, fate);
  }
}

}  // namespace

void large_fleet(const Stage& stage) {
  const LargeFleetSettings& settings = large_fleet_settings;
  // The leader takes in arrivals within a second, and the members hear of them in another.
  stage.pass(3s);
  FleetMeter meter(stage);
  const Duration in_all = settings.warm_up + settings.steady + settings.after_loss + settings.tail;
  const double lost_s = to_seconds(settings.after_loss) / 10;
  const auto count = static_cast<std::uint64_t>(
      cpus_alive(stage.world) * (to_seconds(in_all) - lost_s) / to_seconds(settings.item));
  const JobId job = submit_items(stage, {}, count,
                                 {.seed = stage.seed, .length_us = to_ms(settings.item) * 1000});
  stage.pass(settings.warm_up);
  measure_phase(stage, meter, settings.steady, "whole");
  if (stage.world.failure()) return;
  lose_a_tenth(stage);
  measure_phase(stage, meter, settings.after_loss, "after the loss");
  await_done(stage, job, 30s, "the job does not end");
  stage.expect(view_of(stage, job).done == count, "not every item has a result");
  // The replicas are compared in the end.
  for (auto& [id, host] : stage.world.hosts()) {
    if (is_seated(stage.consensus.seats(), id)) stage.world.start(host);
  }
}

}  // namespace mesh::sim
