// A gang's record and what is in sight, moved on by hand.
#pragma once

#include <doctest/doctest.h>

#include "base/ranges.hpp"
#include "gangs/gang_plan.hpp"

namespace mesh::test {

/// Rank r is seated on member r + 1, which is called "m" and that number, and is ready.
struct Planning {
  explicit Planning(msg::JobSpec spec) {
    sight = {.job = JobId{1}, .spec = std::move(spec), .complete = true};
    sight.first_address = "[fd00::1]:7421";
    sight.ranks.resize(sight.spec.ranks);
    for (std::uint64_t id = 1; id <= 9; ++id) {
      sight.members[MemberId{id}] = {.name = "m" + std::to_string(id), .alive = true, .open = true};
    }
    for (std::uint32_t rank = 0; rank < sight.spec.ranks; ++rank) seat(rank, rank + 1);
  }

  void seat(std::uint32_t rank, std::uint64_t member) {
    sight.ranks[rank] = {.lease = LeaseId{++leases},
                         .member = MemberId{member},
                         .vacated = sight.ranks[rank].vacated,
                         .checkin = {.phase = msg::RankPhase::ready, .port = 4000}};
  }

  void unseat(std::uint32_t rank) { sight.ranks[rank] = {.vacated = sight.ranks[rank].vacated}; }

  /// Commits the plan.
  void plan() {
    GangPlan next = plan_gang(record, sight, 1000);
    record = std::move(next.record);
    results = std::move(next.results);
  }

  msg::RankCheckin& say(std::uint32_t rank, msg::RankPhase phase) {
    msg::RankCheckin& checkin = sight.ranks[rank].checkin;
    checkin.phase = phase;
    if (record.ranks[rank].incarnation != 0) checkin.incarnation = record.ranks[rank].incarnation;
    return checkin;
  }

  void exit(std::uint32_t rank, std::int64_t code) {
    const msg::Note note{.failed = code != 0, .why = "exit code " + std::to_string(code)};
    say(rank, msg::RankPhase::exited).result = {{.values = {code}, .notes = {note}}};
  }

  /// Each seated rank that still runs stops, and then all get ready.
  void stop_the_rest() {
    for (std::uint32_t rank = 0; rank < record.ranks.size(); ++rank) {
      if (record.ranks[rank].incarnation != 0) say(rank, msg::RankPhase::stopped);
    }
    plan();
    for (RankSight& seen : sight.ranks) seen.checkin = {.phase = msg::RankPhase::ready};
  }

  std::string last_event() const { return record.events.empty() ? "" : record.events.back().text; }

  GangSight sight;
  msg::GangRecord record;
  std::vector<msg::Run> results;
  std::uint64_t leases = 0;
};

}  // namespace mesh::test
