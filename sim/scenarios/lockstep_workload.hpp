// What is done to a lockstep group beyond all that is done to any service: it is re-formed, listed
// onto other members and resized, its members are slowed, and mail of its old epochs comes again.
#pragma once

#include <tuple>

#include "scenarios/service_owner.hpp"

namespace mesh::sim {

class LockstepWorkload final : public Observer {
 public:
  LockstepWorkload(World& world, ServiceCheckers& checkers) : world_(world), checkers_(checkers) {
    world.watch(*this);
  }

  /// Keeps ranks' mail.
  void on_step(const Step& step) override;
  /// Sends a rank what an old epoch sent it for the barrier that it is about to reach.
  void on_copy_change(const Copy& copy, const Change& change) override;

  msg::ServiceSpec random_group(const std::string& name, Conduct conduct);
  /// Spreads what it does to the owner's group over this long.
  void start(ServiceOwner& owner, Duration span);
  void stop();

  /// Whether every rank truly runs. If not, does what its owner would: adds the members that are
  /// lacking, stops naming any, unpins it, or accepts a proposal. The owner must be free.
  bool runs_if_it_can(const msg::ServiceView& view);
  /// A condition that holds once the group has passed a few more barriers, if it wants to.
  std::function<bool()> steps_on() const;

 private:
  /// Rank 0's record, the receiving rank, the steps that the mail follows, and the sending rank.
  using Barrier = std::tuple<ServiceId, std::uint32_t, std::uint64_t, std::uint32_t>;

  struct Kept {
    std::uint64_t epoch = 0;
    Envelope envelope;
  };

  void meddle();
  void relist();
  void slow_a_rank();
  void add_missing_members();
  bool has_room(const Host& host) const;
  std::uint32_t random_size();

  World& world_;
  ServiceCheckers& checkers_;
  ServiceOwner* owner_ = nullptr;
  bool repeats_mail_ = false;
  std::map<Barrier, Kept> kept_;
  std::vector<MemberId> slowed_;
  /// How many hosts there are to be, with those that it has added.
  std::size_t hosts_awaited_ = 0;
};

}  // namespace mesh::sim
