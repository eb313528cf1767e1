// An administrator with a seeded policy that keeps changing, and users who change their jobs.
#pragma once

#include <functional>
#include <set>

#include "scenarios/job_owner.hpp"
#include "schema/policy.hpp"

namespace mesh::sim {

/// Every policy leaves room on the founder for one item of any job.
class Lab {
 public:
  explicit Lab(World& world) : world_(world) {}

  /// Applies the first policy, and then calls `ready`.
  void open(const std::function<void()>& ready);
  bool is_open() const { return is_open_; }

  /// Gives the job a user, a queue, a project and further needs.
  void dress(msg::JobSpec& spec);
  /// Only its user, project and queue.
  void name_tenant(msg::JobSpec& spec);
  /// Makes it a job that never runs out of items, where it may starve no other.
  void make_hog(msg::JobSpec& spec);

  void change_policy();
  void lift_limits();
  void meddle(JobOwner& owner);
  /// Whether every change has been answered.
  bool is_quiet() const { return unanswered_ == 0; }

 private:
  msg::Policy random_policy();
  msg::Limit random_limit(std::size_t number);
  void apply(msg::Policy policy, const std::function<void()>& done);
  std::string any_queue();

  World& world_;
  bool is_open_ = false;
  /// The hog is in the middle queue, and so nothing else is in the lowest.
  bool hog_in_batch_ = false;
  std::uint64_t unanswered_ = 0;
};

}  // namespace mesh::sim
