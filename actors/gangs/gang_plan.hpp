// Works out a gang's next record from its last one and from what is in sight.
#pragma once

#include <string>
#include <vector>

#include "gangs/gang_sight.hpp"

namespace mesh {

struct GangPlan {
  /// With the last one's version. If it is equal to that, there is nothing to commit.
  msg::GangRecord record;
  /// Not empty if the job is to end.
  std::vector<msg::Run> results;
};

GangPlan plan_gang(const msg::GangRecord& last, const GangSight& sight, std::uint64_t wall_ms);

/// The orders for one seat, but for their serials.
msg::GangOrders orders_for(const msg::GangRecord& record, const GangSight& sight,
                           std::uint32_t rank);

void add_event(msg::GangRecord& record, std::string text, std::uint64_t wall_ms);

/// No launch runs, and none is ending.
void stand_down(msg::GangRecord& record);
void drop_checkpoints(msg::GangRecord& record);

}  // namespace mesh
