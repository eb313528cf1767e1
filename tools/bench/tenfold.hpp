// What the benchmarks of growth share: many jobs at once, and the row that compares two sizes.
#pragma once

#include <string>
#include <vector>

#include "base/ids.hpp"
#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {

constexpr std::size_t tenfold = 10;

/// Seconds at the small size and at ten times that, which may cost `most` times as much.
Row tenfold_row(std::string work, const Samples& small, const Samples& large, double most);

/// Separate jobs of one item, `true`, with the environment of a login shell. These three go through
/// that member, over several connections.
std::vector<JobId> submit_jobs(Fleet& fleet, const std::string& via, std::size_t count, bool held);
void cancel_jobs(Fleet& fleet, const std::string& via, const std::vector<JobId>& jobs);
void forget_jobs(Fleet& fleet, const std::string& via, const std::vector<JobId>& jobs);

/// How many jobs `mesh jobs` lists in that state.
std::size_t jobs_in_state(Fleet& fleet, const std::string& via, const std::string& state);

}  // namespace mesh::bench
