// Checks that at most one copy of a service is able to act at any true time, and that it is the one
// that the committed state names.
#pragma once

#include "checkers/service_records.hpp"

namespace mesh::sim {

class Fencing final : public Observer {
 public:
  Fencing(World& world, const ServiceRecords& records) : world_(world), records_(records) {
    world.watch(*this);
  }

  void on_step(const Step& step) override;
  void on_copy_run(const Copy& copy) override { check(copy); }
  void on_copy_change(const Copy& copy, const Change& /*change*/) override { check(copy); }

 private:
  void check(const Copy& copy);
  void check_answers(const Step& step);
  bool can_act(const Copy& copy) const;

  World& world_;
  const ServiceRecords& records_;
  /// The calls that ended after their copy's permit had, by instance.
  std::map<std::uint64_t, std::set<std::uint64_t>> late_;
  std::map<ServiceId, InstanceId> newest_to_act_;
};

}  // namespace mesh::sim
