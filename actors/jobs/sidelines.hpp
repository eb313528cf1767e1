// Notices a member on which items fail quickly while they do not elsewhere, and keeps it from them.
//
// Evidence is kept for each job, and for each user with one vote from each job. It never counts
// against a member for another user's work.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/indexed_map.hpp"
#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

struct SidelineSettings {
  /// Fewer quick failures in a row say nothing.
  std::uint64_t least_streak = 3;
  /// A member is set aside once a streak like its own would come by chance less often than this.
  double chance = 1e-4;
  /// Until its next trial. The first is short, since it may rest on three items.
  Duration first_rest = 2s;
  int rest_growth = 4;
  Duration longest_rest = 10min;
  /// Counts are halved at this sum, so that what happened long ago fades.
  std::uint64_t memory = 4096;
  /// Those who have had no result for longest are forgotten first.
  std::size_t users = 1024;
};

constexpr SidelineSettings sideline_settings;

/// Whose work: one job's or, with no job, all of a user's.
struct WorkScope {
  std::string user;
  JobId job = JobId::none;

  /// "items of job 7" or "jobs of ada".
  std::string text() const;

  friend auto operator<=>(const WorkScope&, const WorkScope&) = default;
  std::uint64_t hash() const { return std::hash<std::string>{}(user) + raw(job); }

  MESH_STATE(user, job)
};

/// What is held against a member.
struct Sideline {
  WorkScope scope;
  MemberId member = MemberId::none;
  /// Without this it is only held back, until the others' items show whose fault it is.
  bool proven = false;
  std::uint64_t failures = 0;
  std::uint64_t successes_elsewhere = 0;
  /// From then on it is on trial.
  Instant until;

  /// For `explain` and the log.
  std::string why(Instant now) const;

  MESH_STATE(scope, member, proven, failures, successes_elsewhere, until)
};

class Sidelines {
 public:
  struct Results {
    WorkScope scope;
    MemberId member = MemberId::none;
    std::uint64_t successes = 0;
    std::uint64_t quick_failures = 0;
    /// They end the job, whose record is about to be forgotten.
    bool are_last = false;
  };

  /// The members that hold items of some work. It is seldom called.
  using Working = std::function<std::set<MemberId>(const WorkScope&)>;

  struct Changes {
    /// Each has begun a rest, and should give back what it has not started.
    std::vector<Sideline> resting;
    /// Each has just been set aside.
    std::vector<Sideline> proven;
    /// As each was before it was cleared.
    std::vector<Sideline> cleared;
  };

  Changes note(const Results& results, const Working& working, Instant now);
  void forget(const WorkScope& scope);
  /// Forgets all about a member, and returns what was held against it.
  std::vector<Sideline> pardon(MemberId member);

  /// Of the job's and its user's, the one that lasts longer. Null for a member in good standing.
  const Sideline* find(const WorkScope& job, MemberId member) const;
  /// By member.
  std::vector<Sideline> all() const;
  bool empty() const { return sidelined_.empty(); }

  MESH_STATE(records_, users_, sidelined_)

 private:
  struct Tally {
    std::uint64_t successes = 0;
    std::uint64_t failures = 0;
    /// The failures since its last success.
    std::uint64_t streak = 0;
    Instant streak_began;
    Instant last_success;
    /// The length of its last rest in this streak.
    Duration rest{};

    bool is_suspect() const { return streak >= sideline_settings.least_streak; }

    MESH_STATE(successes, failures, streak, streak_began, last_success, rest)
  };

  struct Record {
    ArrivalMap<MemberId, Tally> tallies;
    std::size_t suspects = 0;
    Instant last_result;

    MESH_STATE(tallies, suspects, last_result)
  };

  struct Evidence;

  void count(const Results& results, const Working& working, Instant now, Changes& changes);
  Record& record_of(const WorkScope& scope);
  void judge(const Results& results, const Working& working, Instant now, Changes& changes);
  void clear(const WorkScope& scope, MemberId member, Changes& changes);

  ArrivalMap<WorkScope, Record> records_;
  /// Those that have a record of their own.
  std::set<std::string> users_;
  std::map<std::pair<MemberId, WorkScope>, Sideline> sidelined_;
};

}  // namespace mesh
