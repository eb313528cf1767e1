// What only the leader knows of a job, for those who ask.
#pragma once

#include "jobs/board.hpp"

namespace mesh {

/// Adds leases, rates and the reasons for waits to the committed parts of views. A page that would
/// take long is cut short.
msg::JobViews describe(const Board& board, msg::DescribeJobs question, Instant now);

msg::Activity activity_of(const Board& board, MemberId member);

}  // namespace mesh
