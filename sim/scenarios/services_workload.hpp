// Users who deploy, call, move and replace seeded services, and who see in the end that all of them
// run, and then that nothing of them is left.
#pragma once

#include <deque>

#include "scenarios/jobs_workload.hpp"
#include "scenarios/lockstep_workload.hpp"
#include "scenarios/service_owner.hpp"

namespace mesh::sim {

class ServicesWorkload final : public Observer {
 public:
  /// The administrator of the jobs also drains members for it.
  ServicesWorkload(World& world, ServiceCheckers& checkers, JobsWorkload& jobs)
      : world_(world), checkers_(checkers), jobs_(jobs), lockstep_(world, checkers) {
    world.watch(*this);
  }

  /// Calls a service that is about to stop, since those calls are the most likely to go wrong.
  void on_step(const Step& step) override;

  /// Picks services, and spreads all that it does to them over this long. With `lockstep`, one
  /// of them is a lockstep group.
  void start(Duration span, bool lockstep = false);
  /// For a script, in place of `start`.
  void deploy(const msg::DeployServices& all);
  Conduct random_conduct();
  std::deque<ServiceOwner>& owners() { return owners_; }

  /// Runs the world until the fleet's own answer is that every service which can run does.
  void await_running(Duration limit);
  /// Runs the world to the end of the services, once the faults have healed.
  void conclude();

 private:
  msg::ServiceSpec random_spec(const std::string& name);
  void call_soon(ServiceOwner& owner, Duration within);
  void meddle();
  void rejoin(ServiceOwner& owner);
  void steer(msg::Steering steering);
  void await(const std::function<bool()>& condition, Duration limit, std::string_view otherwise);
  /// As `await`, for a condition on the fleet's latest description, which it asks for again and
  /// again.
  void await_views(const std::function<bool()>& condition, Duration limit,
                   std::string_view otherwise);
  bool runs_if_it_can(ServiceOwner& owner);
  const msg::ServiceView* view_of(const ServiceOwner& owner) const;
  bool all_free() const;
  void await_steps();
  void check_in_use();
  std::string leftover() const;

  World& world_;
  ServiceCheckers& checkers_;
  JobsWorkload& jobs_;
  LockstepWorkload lockstep_;
  std::deque<ServiceOwner> owners_;
  std::vector<msg::ChannelSpec> channels_;
  std::uint64_t steerings_unanswered_ = 0;
  std::uint16_t last_port_ = 6000;
  msg::ServiceViews views_;
};

}  // namespace mesh::sim
