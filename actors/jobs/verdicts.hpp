// Why each member runs as much of a job as it does, in words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// These are followed by a job's id.
constexpr std::string_view busy_with_job = "busy with job ";
constexpr std::string_view kept_for_job = "kept for job ";
constexpr std::string_view not_selected = "not selected by --select";

std::vector<msg::Verdict> verdicts_on(const Board& board, const OpenJob& job, Instant now);

/// The first of the counts that leaves no room for another of the job's slots, or nothing.
std::string why_counted_out(const Board& board, const OpenJob& job, const Draws& draws);

/// Members' own values stay out of the job's reason, which would change with every sample.
void add_selection_details(const Board& board, const OpenJob& job,
                           std::vector<msg::Verdict>& verdicts);

}  // namespace mesh
