// Counts the rare paths of services that a run has reached.
#pragma once

#include "checkers/probes.hpp"
#include "checkers/service_records.hpp"

namespace mesh::sim {

class ServiceProbes final : public Observer {
 public:
  ServiceProbes(World& world, const ServiceRecords& records);

  void on_step(const Step& step) override;
  void on_copy_run(const Copy& copy) override;
  void on_copy_crash(const Copy& /*copy*/) override { reach("a program crashed"); }

  /// Adds its own.
  void count(ProbeCounts& counts);

 private:
  void watch_runner(const Step& step);
  void watch_service(const Step& step);
  void reach(std::string_view probe, bool reached = true);

  World& world_;
  const ServiceRecords& records_;
  ProbeCounts counts_;
  std::map<std::uint64_t, std::uint64_t> rounds_;
  /// The instance that applied each call.
  std::map<std::uint64_t, std::uint64_t> applied_by_;
  std::set<MoveId> migrations_;
};

}  // namespace mesh::sim
