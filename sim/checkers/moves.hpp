// Checks how views travel and how often: only to the committed target, producers stopped first and
// restored last, and never back and forth for a gain.
#pragma once

#include "checkers/service_records.hpp"

namespace mesh::sim {

/// Whether the scheduler began it only because another place looked better.
bool is_for_gain(const msg::MoveRecord& move);

class Moves final : public Observer {
 public:
  Moves(World& world, const ServiceRecords& records) : world_(world), records_(records) {
    world.watch(*this);
  }

  void on_step(const Step& step) override;

 private:
  void check_served(const Step& step);
  void check_stop_order(const Step& step, const Move& move);
  void check_restore_order(const Step& step);
  void check_new_moves();

  World& world_;
  const ServiceRecords& records_;
  MoveId checked_ = MoveId::none;
  std::map<ServiceId, Instant> moved_for_gain_;
};

}  // namespace mesh::sim
