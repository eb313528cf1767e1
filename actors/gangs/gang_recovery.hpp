// The part of a gang's actor that serves a program beyond the plan: it runs the checkpoint
// scheduler, tells loggers which logs to keep, and notices when no rank can ever go on.
#pragma once

#include <map>

#include "gangs/checkpoint_scheduler.hpp"
#include "gangs/spent_checkpoints.hpp"
#include "schema/replay.hpp"

namespace mesh {

class GangRecovery {
 public:
  /// After each message. Says whether any rank's orders have changed.
  bool advance(const msg::GangRecord& record, bool over, GangSight& sight, Context& context);
  void add_to(msg::GangOrders& orders, const GangSight& sight, std::uint32_t rank) const;

  MESH_STATE(scheduler_, spent_, loggers_, told_version_, renew_at_, stuck_)

 private:
  static constexpr std::uint64_t renewal_timer = 31;

  void tell_loggers(const msg::GangRecord& record, bool over, Context& context);

  CheckpointScheduler scheduler_;
  SpentCheckpoints spent_;
  /// What each was told last, and by which version of the record.
  std::map<MemberId, std::vector<msg::LogGrant>> loggers_;
  std::uint64_t told_version_ = 0;
  Instant renew_at_ = Instant::max();
  /// The incarnation that is to fail for all.
  std::uint64_t stuck_ = 0;
};

}  // namespace mesh
