// Users who submit, cancel and retry seeded jobs, and an administrator who cordons and drains.
#pragma once

#include <list>

#include "scenarios/job_owner.hpp"
#include "scenarios/lab.hpp"

namespace mesh::sim {

class JobsWorkload {
 public:
  JobsWorkload(World& world, ItemRuns& runs) : world_(world), runs_(runs) {}

  /// Two in three of the jobs that are picked from now on are open, unless they cannot be.
  void include_open_jobs() { has_open_jobs_ = true; }
  /// Spreads all that it does over this long.
  void start(Duration span);
  /// The same under a policy, beside a job that goes on until all others have ended.
  /// Services may fill a limit for good, so `beside_services` the limits are lifted at the end.
  void start_in_lab(Duration span, bool beside_services);
  /// A script has submitted one of its own.
  void note_other_job() { ++other_jobs_; }
  /// Its conclusion, and the end of the job that goes on, wait for this too.
  void await_also(std::function<bool()> condition) { also_ = std::move(condition); }
  /// At once, or when its lab has a policy.
  void once_ready(const std::function<void()>& act);
  void name_tenant(msg::JobSpec& spec) { lab_.name_tenant(spec); }
  void set_mode(const Host& host, msg::Mode mode, bool evict);
  /// Opens every member again, and has each owner see its job to the end.
  void conclude();
  bool concluded() const { return counted_; }
  /// The jobs that have not ended, with what was last said of each.
  std::string unfinished() const;

 private:
  msg::JobSpec random_spec();
  void ask_for_cards(msg::JobSpec& spec);
  JobOwner& any_owner();
  void meddle();
  /// Somebody else computes on a card for a while, or one breaks.
  void trouble_a_card();
  void await_owners();

  World& world_;
  ItemRuns& runs_;
  Lab lab_{world_};
  std::list<JobOwner> owners_;
  JobOwner* hog_ = nullptr;
  std::function<bool()> also_ = [] { return true; };
  Instant quiet_from_ = Instant::min();
  /// The jobs whose items have inputs of their own, with the members that have those.
  std::list<std::pair<JobOwner*, MemberId>> origins_;
  std::uint64_t other_jobs_ = 0;
  std::uint64_t modes_unanswered_ = 0;
  bool has_open_jobs_ = false;
  bool lifts_limits_ = false;
  bool reopened_ = false;
  bool counted_ = false;
};

}  // namespace mesh::sim
