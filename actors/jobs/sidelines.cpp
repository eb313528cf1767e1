// Weighs a member's streak of quick failures against what the other members have shown.
#include "jobs/sidelines.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace mesh {
namespace {

/// std::lgamma writes to a global.
double log_factorial(std::uint64_t number) {
  int sign = 0;
  return ::lgamma_r(static_cast<double>(number) + 1, &sign);
}

/// The logarithm of the chance of so many failures in a row, where nothing is known of the rate of
/// failure but these counts (Laplace's rule of succession).
double log_chance(std::uint64_t streak, std::uint64_t successes, std::uint64_t failures) {
  return log_factorial(failures + streak) - log_factorial(failures) +
         log_factorial(successes + failures + 1) - log_factorial(successes + failures + streak + 1);
}

}  // namespace

std::string WorkScope::text() const {
  if (job != JobId::none) return fmt::format("items of job {}", raw(job));
  return "jobs of " + (user.empty() ? "one user" : user);
}

std::string Sideline::why(Instant now) const {
  const std::string whose = scope.text();
  const std::string next =
      until > now ? "tried again in " +
                        format_duration(std::chrono::ceil<std::chrono::seconds>(until - now))
                  : "on trial now";
  if (!proven) {
    return fmt::format("held back: {} {} failed quickly there, and others have not; {}", failures,
                       whose, next);
  }
  return fmt::format("set aside: {} {} failed quickly there, while {} succeeded elsewhere; {}",
                     failures, whose, successes_elsewhere, next);
}

/// What a record says as a whole.
struct Sidelines::Evidence {
  /// Of the members that have succeeded at all. Any other may be at fault itself.
  std::uint64_t successes = 0;
  std::uint64_t failures = 0;
  /// The latest on a member that is not a suspect.
  std::optional<Instant> last_success;
  /// Some member has had the work, and none of it has failed there.
  bool has_clean = false;

  Evidence(const Record& record, const WorkScope& scope, const Working& working) {
    for (const auto& [member, tally] : record.tallies) {
      if (tally.successes == 0) continue;
      successes += tally.successes;
      failures += tally.failures;
      has_clean = has_clean || tally.failures == 0;
      if (tally.is_suspect()) continue;
      last_success = std::max(last_success.value_or(tally.last_success), tally.last_success);
    }
    if (has_clean && scope.job != JobId::none) return;
    // A user's successes may be of other work and long ago, so only what runs now speaks for them.
    const std::set<MemberId> members = working(scope);
    has_clean = std::any_of(members.begin(), members.end(), [&](MemberId member) {
      const auto tally = record.tallies.find(member);
      return tally == record.tallies.end() || tally->second.failures == 0;
    });
  }

  /// Each success of its own began another chance of a streak, so those raise the bar.
  bool convicts(const Tally& own) const {
    if (!last_success || *last_success < own.streak_began) return false;
    const std::uint64_t others = failures - (own.successes > 0 ? own.failures : 0);
    return log_chance(own.streak, successes - own.successes, others) +
               2 * std::log1p(static_cast<double>(own.successes)) <
           std::log(sideline_settings.chance);
  }
};

Sidelines::Changes Sidelines::note(const Results& results, const Working& working, Instant now) {
  Changes changes;
  if (results.successes == 0 && results.quick_failures == 0) return changes;
  Tally before;
  // A job that succeeds in one go has nobody to clear or to accuse.
  if (!results.are_last || results.quick_failures > 0 || records_.contains(results.scope)) {
    before = record_of(results.scope).tallies[results.member];
    count(results, working, now, changes);
  }

  // One job that fails on a member says little of its user's others, but any success clears it.
  const WorkScope user{.user = results.scope.user};
  const Tally& overall = record_of(user).tallies[results.member];
  const bool on_trial = sidelined_.contains({results.member, user});
  const bool succeeded = results.successes > 0 && (before.successes == 0 || overall.streak > 0);
  const bool failed = results.successes == 0 && (before.failures == 0 || on_trial);
  if (succeeded || failed) {
    count({user, results.member, succeeded ? 1U : 0U, failed ? 1U : 0U}, working, now, changes);
  }
  return changes;
}

Sidelines::Record& Sidelines::record_of(const WorkScope& scope) {
  if (const auto known = records_.find(scope); known != records_.end()) return known->second;
  if (scope.job == JobId::none) {
    if (users_.size() >= sideline_settings.users) {
      const auto is_staler = [&](const std::string& one, const std::string& other) {
        return records_.at({one}).last_result < records_.at({other}).last_result;
      };
      forget({*std::min_element(users_.begin(), users_.end(), is_staler)});
    }
    users_.insert(scope.user);
  }
  return records_[scope];
}

void Sidelines::count(const Results& results, const Working& working, Instant now,
                      Changes& changes) {
  Record& record = record_of(results.scope);
  Tally& tally = record.tallies[results.member];
  record.last_result = now;
  record.suspects -= tally.is_suspect() ? 1 : 0;
  tally.successes += results.successes;
  tally.failures += results.quick_failures;
  while (tally.successes + tally.failures > sideline_settings.memory) {
    tally.successes -= tally.successes / 2;
    tally.failures -= tally.failures / 2;
  }
  if (results.successes > 0) {
    tally.streak = 0;
    tally.rest = {};
    tally.last_success = now;
    clear(results.scope, results.member, changes);
  } else {
    if (tally.streak == 0) tally.streak_began = now;
    tally.streak += results.quick_failures;
  }
  record.suspects += tally.is_suspect() ? 1 : 0;
  if (record.suspects > 0) judge(results, working, now, changes);
}

/// Every suspect is judged anew, so all are cleared once the work proves to fail everywhere.
void Sidelines::judge(const Results& results, const Working& working, Instant now,
                      Changes& changes) {
  Record& record = records_.at(results.scope);
  const Evidence evidence(record, results.scope, working);
  for (auto& [member, tally] : record.tallies) {
    if (!tally.is_suspect()) continue;
    const bool proven = evidence.convicts(tally);
    if (!proven && !evidence.has_clean) {
      clear(results.scope, member, changes);
      continue;
    }
    const auto [place, is_new] = sidelined_.try_emplace({member, results.scope});
    const Sideline before = place->second;
    Sideline& sideline = place->second = {
        results.scope, member, proven, tally.streak, evidence.successes - tally.successes,
        before.until};
    // What was already on its way when a rest began is no new trial.
    const bool failed_trial = member == results.member && now >= before.until;
    if (is_new || failed_trial) {
      tally.rest = std::clamp(tally.rest * sideline_settings.rest_growth,
                              sideline_settings.first_rest, sideline_settings.longest_rest);
      sideline.until = now + tally.rest;
      changes.resting.push_back(sideline);
    }
    if (proven && !before.proven) changes.proven.push_back(sideline);
  }
}

void Sidelines::clear(const WorkScope& scope, MemberId member, Changes& changes) {
  if (sidelined_.empty()) return;
  if (auto gone = sidelined_.extract({member, scope})) changes.cleared.push_back(gone.mapped());
}

void Sidelines::forget(const WorkScope& scope) {
  const auto record = records_.find(scope);
  if (record == records_.end()) return;
  for (const auto& [member, tally] : record->second.tallies) {
    if (tally.is_suspect()) sidelined_.erase({member, scope});
  }
  if (scope.job == JobId::none) users_.erase(scope.user);
  records_.erase(scope);
}

std::vector<Sideline> Sidelines::pardon(MemberId member) {
  Changes changes;
  for (auto& [scope, record] : records_) {
    const auto tally = record.tallies.find(member);
    const bool was_suspect = tally != record.tallies.end() && tally->second.is_suspect();
    record.tallies.erase(member);
    if (!was_suspect) continue;
    --record.suspects;
    clear(scope, member, changes);
  }
  return changes.cleared;
}

const Sideline* Sidelines::find(const WorkScope& job, MemberId member) const {
  const Sideline* longest = nullptr;
  for (const JobId id : {job.job, JobId::none}) {
    const auto found = sidelined_.find({member, {job.user, id}});
    if (found == sidelined_.end()) continue;
    if (longest == nullptr || found->second.until > longest->until) longest = &found->second;
  }
  return longest;
}

std::vector<Sideline> Sidelines::all() const {
  std::vector<Sideline> list;
  list.reserve(sidelined_.size());
  for (const auto& [key, sideline] : sidelined_) list.push_back(sideline);
  return list;
}

}  // namespace mesh
