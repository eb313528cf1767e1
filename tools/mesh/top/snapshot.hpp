// What one refresh asks for, and what it has read.
#pragma once

#include "base/error.hpp"
#include "show/record.hpp"

namespace mesh::cli {
class Client;
}

namespace mesh::cli::top {

/// A job's place in the list, which runs from high to low: running jobs, waiting ones and ended
/// ones, each newest first. It is the job's id plus the start of its tier.
using JobRank = std::uint64_t;
constexpr JobRank waiting_tier = JobRank{1} << 61U;
constexpr JobRank running_tier = 2 * waiting_tier;
constexpr JobRank above_all_jobs = UINT64_MAX;

JobRank rank_of(const Record& job);

/// A list with a limit of 0 is not read.
struct Wanted {
  std::uint64_t member_offset = 0;
  std::uint64_t member_limit = 0;
  std::string member_match;
  JobRank jobs_below = above_all_jobs;
  std::uint64_t job_limit = 0;
  bool services = false;
  std::uint64_t event_limit = 0;
  std::uint64_t job = 0;
  std::uint64_t failure_limit = 0;
  std::string service;

  bool operator==(const Wanted&) const = default;
};

/// The record of the job or the service that is open, or why there is none.
struct Detail {
  std::optional<Record> record;
  std::string refusal;
};

struct Snapshot {
  /// What the details are of.
  std::uint64_t job_id = 0;
  std::string service_name;

  Record overview;
  Records members;
  /// The place of the first of them among all that match, and how many do.
  std::uint64_t member_offset = 0;
  std::uint64_t member_total = 0;
  Records jobs;
  Records services;
  /// Newest first.
  Records events;
  std::uint64_t event_total = 0;
  Detail job;
  Detail failures;
  /// How many items had failed when those were read.
  std::uint64_t failures_at = 0;
  Detail service;
};

/// Reads what is wanted. After an error, the parts that it did not reach are as they were.
Result<> refresh(Snapshot& snapshot, Client& client, const Wanted& wanted);

}  // namespace mesh::cli::top
