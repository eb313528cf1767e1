// What only the leader knows of a job, for those who ask.
#pragma once

#include "jobs/board.hpp"

namespace mesh {

/// Adds leases, rates and the reason for a wait to the committed part of a view.
void describe(const Board& board, bool detail, Instant now, msg::JobView& view);

msg::Activity activity_of(const Board& board, MemberId member);

}  // namespace mesh
