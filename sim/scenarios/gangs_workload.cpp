// Picks gangs of every shape, and things to do to them.
#include "scenarios/gangs_workload.hpp"

#include <algorithm>

namespace mesh::sim {

void GangsWorkload::start(Duration span, bool in_lab) {
  Random& random = world_.random();
  for (std::uint64_t count = 1 + random.below(3); count > 0; --count) {
    ++unsubmitted_;
    world_.timeline().after(random.between(0s, span / 2), [this, in_lab] {
      jobs_.once_ready([this, in_lab] {
        --unsubmitted_;
        submit(random_spec(in_lab));
      });
    });
  }
  for (std::uint64_t count = random.one_in(2) ? 0 : random.below(6); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { meddle(); });
  }
  jobs_.await_also([this] {
    const auto is_concluded = [](const GangOwner& owner) { return owner.concluded(); };
    return unsubmitted_ == 0 && std::all_of(owners_.begin(), owners_.end(), is_concluded);
  });
}

GangOwner& GangsWorkload::submit(msg::JobSpec spec) {
  jobs_.note_other_job();
  spec.name = fmt::format("gang-{}", owners_.size());
  GangOwner& owner = owners_.emplace_back(world_, lives_, std::move(spec));
  owner.submit();
  if (concluding_) owner.conclude();
  return owner;
}

/// One member may leave for good, though not the founder.
std::uint32_t GangsWorkload::most_ranks() const {
  std::uint32_t cpus = 0;
  std::uint32_t largest = 0;
  for (const auto& [id, host] : world_.hosts()) {
    if (host.record.worker) continue;
    cpus += host.record.host.front().cpus;
    if (id != world_.hosts().begin()->first) {
      largest = std::max(largest, host.record.host.front().cpus);
    }
  }
  return cpus - largest;
}

msg::JobSpec GangsWorkload::random_spec(bool in_lab) {
  Random& random = world_.random();
  const std::uint64_t rounds = 5 + random.below(60);
  const GangConduct conduct{.seed = random.next(),
                            .rounds = rounds,
                            .round_us = 1000 + random.below(12'000'000 / rounds),
                            .failing_attempts = random.one_in(6) ? 1 + random.below(2) : 0,
                            .pmi = random.one_in(2),
                            .shared = random.one_in(4),
                            .named = random.one_in(2),
                            .any_source = !random.one_in(4),
                            .message_bytes = 8U << random.below(10)};
  // The lab's limits always leave room for two.
  const std::uint32_t most = in_lab ? 2 : std::min(most_ranks(), 6U);
  msg::JobSpec spec{
      .setup = conduct.to_setup(),
      .attempts = static_cast<std::uint32_t>(1 + random.below(3)),
      .crash_limit = random.one_in(8) ? 2U : 100U,
      .grace_ms = 1 + random.below(1000),
      .spread = static_cast<msg::Spread>(random.below(2)),
      .ranks = random.one_in(2) ? most : 1 + static_cast<std::uint32_t>(random.below(most))};
  if (random.one_in(3)) {
    spec.command = {"simulated"};
  } else if (random.one_in(10)) {
    spec.no_replay = true;
  } else {
    spec.checkpoint_every_ms = 200 + random.below(3000);
    if (random.one_in(3)) spec.message_log_bytes = 256U << random.below(9);
  }
  if (in_lab) jobs_.name_tenant(spec);
  return spec;
}

void GangsWorkload::meddle() {
  Random& random = world_.random();
  if (owners_.empty() || random.one_in(2)) {
    const msg::Mode mode = random.one_in(3) ? msg::Mode::open : msg::Mode::draining;
    return jobs_.set_mode(world_.any_host(), mode, random.one_in(2));
  }
  GangOwner& owner =
      *std::next(owners_.begin(), static_cast<std::ptrdiff_t>(random.below(owners_.size())));
  if (random.one_in(3)) return owner.cancel();
  owner.retry();
}

void GangsWorkload::conclude() {
  concluding_ = true;
  for (GangOwner& owner : owners_) owner.conclude();
}

std::string GangsWorkload::unfinished() const {
  std::string text;
  for (const GangOwner& owner : owners_) {
    if (owner.concluded()) continue;
    text += fmt::format("; gang {} is {} ({})", raw(owner.id()),
                        wire::EnumNameJobState(owner.view().state), owner.view().waiting);
  }
  return text;
}

}  // namespace mesh::sim
