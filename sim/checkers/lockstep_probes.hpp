// Counts the rare paths of lockstep groups that a run has reached.
#pragma once

#include "checkers/probes.hpp"
#include "checkers/service_records.hpp"

namespace mesh::sim {

class LockstepProbes final : public Observer {
 public:
  LockstepProbes(World& world, const ServiceRecords& records);

  void on_step(const Step& step) override;
  void on_copy_run(const Copy& copy) override;
  void on_copy_change(const Copy& copy, const Change& change) override;

  /// Adds its own.
  void count(ProbeCounts& counts) const { counts.insert(counts_.begin(), counts_.end()); }

 private:
  void watch_group(const msg::ServiceRecord& head, bool is_new_leader);
  void reach(std::string_view probe, bool reached = true);

  const ServiceRecords& records_;
  ProbeCounts counts_;
  Term term_ = Term::none;
  /// By rank 0's record: how its epoch was last seen to be ending, and its last instance to run.
  std::map<ServiceId, msg::EpochEnd> endings_;
  std::map<ServiceId, InstanceId> last_to_run_;
};

}  // namespace mesh::sim
