// Checks lockstep groups by what their ranks truly do: epochs never mix, no rank passes a barrier
// early, and each view is what a run without faults would have computed.
#pragma once

#include "checkers/service_records.hpp"

namespace mesh::sim {

class Lockstep final : public Observer {
 public:
  Lockstep(World& world, const ServiceRecords& records) : world_(world), records_(records) {
    world.watch(*this);
  }

  void on_step(const Step& step) override;
  void on_copy_run(const Copy& copy) override;
  void on_copy_change(const Copy& copy, const Change& change) override;

  /// By all ranks of all groups.
  std::uint64_t steps_taken() const { return steps_taken_; }

 private:
  /// All ranks of a group in one process, with nothing to go wrong.
  class Reference {
   public:
    explicit Reference(std::size_t ranks)
        : digests_{std::vector<std::uint64_t>(ranks)}, inboxes_(ranks) {}
    std::uint64_t digest(std::uint32_t rank, std::uint64_t steps);

   private:
    /// By the number of steps taken, and then by rank.
    std::vector<std::vector<std::uint64_t>> digests_;
    std::vector<std::vector<msg::StepMessage>> inboxes_;
  };

  void expect(bool holds, const Copy& copy, std::string_view what);
  void check_seat(const Copy& copy);
  void check_epochs(const Copy& copy, const msg::RunnerStep& step);
  void check_barrier(const Copy& copy, std::uint64_t step);
  void check_state(const Copy& copy);
  void check_checkpoints(const msg::ServiceRecord& head);

  World& world_;
  const ServiceRecords& records_;
  /// By the size of the group.
  std::map<std::size_t, Reference> references_;
  /// The steps that each rank's view has taken, once it has run.
  std::map<InstanceId, std::uint64_t> taken_;
  /// By rank 0's record: the seat of the first rank to run in the latest epoch.
  std::map<ServiceId, msg::LockstepSeat> latest_;
  std::uint64_t steps_taken_ = 0;
};

}  // namespace mesh::sim
