// The results with which a gang's job ends: one for each rank, all successes or all failures.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gangs/gang_sight.hpp"

namespace mesh {

struct RankFailure {
  std::int64_t value = 0;
  std::string why;
};

/// For a rank that has exited. Nothing if it succeeded.
std::optional<RankFailure> failure_in(const msg::RankCheckin& checkin);

bool all_succeeded(const msg::GangRecord& record, const GangSight& sight);

std::vector<msg::Run> results_of_success(const msg::GangRecord& record, const GangSight& sight);
/// The record's `failed_rank` comes first, with `why`.
std::vector<msg::Run> results_of_failure(const msg::GangRecord& record, const GangSight& sight,
                                         const std::string& why);

}  // namespace mesh
