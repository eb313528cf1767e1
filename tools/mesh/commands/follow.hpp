// The second half of `run`: following a job to its end.
#pragma once

#include <cstddef>
#include <string>

#include "client/job.hpp"
#include "commands/command.hpp"

namespace mesh::cli {

/// Prints the job's output, and cancels the job on a caught interrupt. With `told_never` the user
/// knows already that no member could run it.
Result<Exit> follow_job(const Invocation& call, const Job& job, bool told_never = false);

/// Fits in `columns`, or nearly so on a very narrow terminal.
std::string progress_line(const msg::JobView& view, std::size_t columns);

/// "job 7 failed: 90 of 100 items done, 10 failed", and the reason for the whole, if any.
std::string ending_of(const msg::JobView& view);

/// Items a second: "0.25/s", "1900/s", "2.1M/s".
std::string format_rate(double rate);

}  // namespace mesh::cli
