// What only the leader knows of a job, for those who ask.
#pragma once

#include "jobs/board.hpp"

namespace mesh {

/// The reasons that have been worked out. Jobs that stand in one line have the same.
struct Explanations {
  Instant since;
  std::map<LineId, std::string> waiting;
  std::map<LineId, std::string> never;
  /// How many verdicts on members the present page has taken.
  std::size_t verdicts = 0;

  MESH_STATE(since, waiting, never, verdicts)
};

/// A lease that only asks a member again, after it has refused, does not make the job a running
/// one.
bool counts_as_leased(const OpenJob& job, const Loan& loan, Instant now);

/// Adds leases, rates and the reasons for waits to the committed parts of views. A page that would
/// take long is cut short. `kept` serves the pages of one list.
msg::JobViews describe(const Board& board, msg::DescribeJobs question, Explanations& kept,
                       Instant now);

msg::Activity activity_of(const Board& board, MemberId member);

}  // namespace mesh
