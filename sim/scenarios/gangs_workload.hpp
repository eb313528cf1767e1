// Users with seeded gangs of commands and programs, and an administrator who drains members.
#pragma once

#include <list>

#include "scenarios/gang_owner.hpp"
#include "scenarios/jobs_workload.hpp"

namespace mesh::sim {

class GangsWorkload {
 public:
  GangsWorkload(World& world, JobsWorkload& jobs) : world_(world), jobs_(jobs) {}

  /// Spreads all that it does over this long, or from when the lab of `jobs` has its policy.
  void start(Duration span, bool in_lab);
  GangOwner& submit(msg::JobSpec spec);
  /// Has each owner see its gang to the end.
  void conclude();
  /// The gangs that have not ended, with what was last said of each.
  std::string unfinished() const;

  GangLives& lives() { return lives_; }

 private:
  msg::JobSpec random_spec(bool in_lab);
  std::uint32_t most_ranks() const;
  void meddle();

  World& world_;
  JobsWorkload& jobs_;
  GangLives lives_{world_};
  std::list<GangOwner> owners_;
  std::uint64_t unsubmitted_ = 0;
  bool concluding_ = false;
};

}  // namespace mesh::sim
