// Which rows of the store hold what of a job.
#pragma once

#include <cstdint>

#include "base/ids.hpp"
#include "schema/store.hpp"

namespace mesh::job_rows {

using msg::Key;
using msg::Space;

/// The last job id that was given out. Under a job's own id this space holds its spec.
inline Key last_id() {
  return {Space::job_specs, 0, 0, 0};
}

inline Key spec(JobId job) {
  return {Space::job_specs, raw(job), 0, 0};
}

inline Key record(JobId job) {
  return {Space::jobs, raw(job), 0, 0};
}

inline Key picture(JobId job) {
  return {Space::jobs, raw(job), 0, 1};
}

/// How many items a member has done with one of the job's programs.
inline Key done_by(JobId job, MemberId member, std::uint32_t variant) {
  return {Space::jobs, raw(job), raw(member), variant};
}

inline Key span(JobId job, std::uint64_t first) {
  return {Space::job_items, raw(job), 0, first};
}

/// Runs of one round never overlap, so the first whose end is past an item is the one that has it.
inline Key run(JobId job, std::uint32_t round, std::uint64_t end) {
  return {Space::job_runs, raw(job), round, end};
}

/// Parts never overlap either.
inline Key inputs(JobId job, std::uint64_t end) {
  return {Space::job_inputs, raw(job), 0, end};
}

/// Of the jobs with these ids, in a space whose keys begin with the job.
inline msg::KeySpan all_in(Space space, const msg::Range& ids) {
  return {.first = {space, ids.first(), 0, 0},
          .last = {space, ids.end() - 1, UINT64_MAX, UINT64_MAX}};
}

inline Key dormant_page(std::uint64_t number) {
  return {Space::dormant_jobs, number, 0, 0};
}

inline Key reporter(MemberId member) {
  return {Space::reporters, raw(member), 0, 0};
}

inline Key losses(MemberId member) {
  return {Space::losses, raw(member), 0, 0};
}

}  // namespace mesh::job_rows
