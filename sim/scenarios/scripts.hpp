// Runs that follow a story in place of chance, and expect one particular ending.
#pragma once

#include "checkers/consensus.hpp"
#include "scenarios/gangs_workload.hpp"
#include "scenarios/scenario.hpp"
#include "scenarios/services_workload.hpp"

namespace mesh::sim {

/// A fleet that has formed, and has no work yet.
struct Stage {
  std::uint64_t seed;
  World& world;
  const Consensus& consensus;
  ServiceCheckers& checkers;
  ServicesWorkload& services;
  JobsWorkload& jobs;
  GangsWorkload& gangs;
  Figures& figures;
  /// May be null.
  Stopwatch stopwatch;

  void expect(bool holds, std::string_view what) const {
    if (!holds) world.fail(std::string{what});
  }
  void await(const std::function<bool()>& condition, Duration limit,
             std::string_view otherwise) const {
    expect(world.run_until(condition, limit), otherwise);
  }
  void pass(Duration length) const {
    world.run_until([] { return false; }, length);
  }
};

// A member is lost during a move. Each 16 seeds in a row hold all four steps of the move, with each
// of a kill, a power cut, a pause and a partition.
void lose_source(const Stage& stage);
void lose_target(const Stage& stage);
void lose_leader(const Stage& stage);

/// Steady noise moves nothing for long; a lasting load or a host's owner does.
void balance(const Stage& stage);

/// The only member that a job may use dies, or is still joining, as work is sent to it.
void absent_member(const Stage& stage);
/// Two users with the weights 3 and 1 and endless work; then a short job.
void fair_split(const Stage& stage);
/// A wide job waits for slow items, while endless narrow work could take each CPU that comes free.
void wide_job(const Stage& stage);

/// Items of 100 ms keep all members busy, before and after a tenth of them go at once.
void large_fleet(const Stage& stage);
/// Each five seeds in a row hold every Skew.
void uneven(const Stage& stage);

/// The leader and then two more members go, and only their ranks may start again.
void lose_ranks(const Stage& stage);

}  // namespace mesh::sim
