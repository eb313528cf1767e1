// Why each member runs as much of a job as it does, in words.
#pragma once

#include <string>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

std::vector<msg::Verdict> verdicts_on(const Board& board, const OpenJob& job, Instant now);

/// The reason of a job that has nothing leased.
std::string waiting_reason(const Board& board, const OpenJob& job,
                           const std::vector<msg::Verdict>& verdicts);

/// Members' own values stay out of the job's reason, which would change with every sample.
void add_selection_details(const Board& board, const OpenJob& job,
                           std::vector<msg::Verdict>& verdicts);

}  // namespace mesh
