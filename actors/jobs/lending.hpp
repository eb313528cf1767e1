// One pass of the leader over its jobs: who is lent what, who steals, and what is recalled.
#pragma once

#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// Serves these members, job by job in order of rank.
void lend_to(Board& board, std::vector<MemberId> members, Context& context);

/// Serves all members, and refreshes what each job knows of the fleet as a whole.
void lend_to_all(Board& board, Context& context);

}  // namespace mesh
