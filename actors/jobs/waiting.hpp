// Why a job as a whole waits, in one line.
#pragma once

#include <string>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// The reason of a job that has nothing leased.
std::string waiting_reason(const Board& board, const OpenJob& job,
                           const std::vector<msg::Verdict>& verdicts, Instant now);

/// Why no member could run it even if the fleet were idle and all were there, or nothing.
std::string why_never_met(const Board& board, const OpenJob& job);

}  // namespace mesh
