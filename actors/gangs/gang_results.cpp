// Makes each rank's run from the record, believing of a checkin only its integer and its note.
#include "gangs/gang_results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranges.hpp"

namespace mesh {
namespace {

msg::Run run_of(const msg::GangRecord& record, std::uint32_t rank, std::int64_t value) {
  return {.range = only(rank),
          .member = record.ranks[rank].member,
          .attempt = record.attempts,
          .values = {value}};
}

std::int64_t value_in(const msg::Run& run) {
  return run.values.empty() ? 0 : run.values.front();
}

}  // namespace

std::optional<RankFailure> failure_in(const msg::RankCheckin& checkin) {
  if (checkin.result.empty()) return RankFailure{.why = "it ended with no result"};
  const msg::Run& run = checkin.result.front();
  if (run.notes.empty() || !run.notes.front().failed) return std::nullopt;
  return RankFailure{value_in(run), run.notes.front().why};
}

bool all_succeeded(const msg::GangRecord& record, const GangSight& sight) {
  const auto has_succeeded = [](const msg::RankRecord& rank, const RankSight& seen) {
    return seen.speaks_of(rank) && seen.checkin.phase == msg::RankPhase::exited &&
           !failure_in(seen.checkin);
  };
  return std::equal(record.ranks.begin(), record.ranks.end(), sight.ranks.begin(), has_succeeded);
}

std::vector<msg::Run> results_of_success(const msg::GangRecord& record, const GangSight& sight) {
  std::vector<msg::Run> results;
  for (std::uint32_t rank = 0; rank < record.ranks.size(); ++rank) {
    const msg::Run& told = sight.ranks[rank].checkin.result.front();
    msg::Run& run = results.emplace_back(run_of(record, rank, value_in(told)));
    run.variant = told.variant;
    if (told.notes.empty()) continue;
    run.notes = {told.notes.front()};
    run.notes.front().position = rank;
  }
  return results;
}

std::vector<msg::Run> results_of_failure(const msg::GangRecord& record, const GangSight& sight,
                                         const std::string& why) {
  const std::uint32_t culprit = record.failed_rank;
  std::vector<msg::Run> results;
  for (std::uint32_t rank = 0; rank < sight.ranks.size(); ++rank) {
    results.push_back(run_of(record, rank, rank == culprit ? record.failed_value : 0));
    results.back().notes = {
        {.position = rank,
         .failed = true,
         .why =
             rank == culprit ? why : fmt::format("its gang ended, because of rank {}", culprit)}};
  }
  std::rotate(results.begin(), results.begin() + culprit, results.begin() + culprit + 1);
  return results;
}

}  // namespace mesh
