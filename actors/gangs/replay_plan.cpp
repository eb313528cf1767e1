// What a program's gang commits about its ranks' checkpoints and logs.
#include "gangs/replay_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gangs/gang_plan.hpp"
#include "gangs/marks.hpp"
#include "gangs/replay_settings.hpp"
#include "gangs/settings.hpp"
#include "jobs/spec.hpp"

namespace mesh {
namespace {

/// A member that is a worker speaks for one user, so it is relied on only if it runs this gang.
std::vector<MemberId> helpers_of(const msg::GangRecord& record, const GangSight& sight) {
  std::vector<MemberId> helpers;
  for (const auto& [id, member] : sight.members) {
    const auto is_here = [id = id](const msg::RankRecord& rank) {
      return rank.incarnation != 0 && rank.member == id;
    };
    if (!member.alive) continue;
    if (!member.worker || std::any_of(record.ranks.begin(), record.ranks.end(), is_here)) {
      helpers.push_back(id);
    }
  }
  return helpers;
}

/// Said once in a while, however many ranks it befalls.
void mention_failed_save(msg::GangRecord& record, const msg::RankCheckin& checkin,
                         std::uint64_t wall_ms) {
  constexpr std::string_view words = "could not checkpoint";
  if (checkin.save_failure.empty()) return;
  const auto is_recent = [&](const msg::GangEvent& event) {
    return event.text.find(words) != std::string::npos &&
           wall_ms - event.wall_ms < to_ms(replay_settings.failure_reminder);
  };
  if (std::any_of(record.events.begin(), record.events.end(), is_recent)) return;
  add_event(record,
            fmt::format("rank {} {}: {}", checkin.rank, words,
                        shortened(checkin.save_failure, gang_settings.max_why_bytes)),
            wall_ms);
}

/// Lower is better.
int unfitness(MemberId logger, const msg::RankRecord& rank, const GangSight& sight) {
  if (logger == rank.member) return 2;
  return sight.members.at(logger).open ? 0 : 1;
}

std::vector<MemberId> best_loggers(const std::vector<MemberId>& helpers,
                                   const msg::RankRecord& rank, const GangSight& sight) {
  std::vector<MemberId> best;
  int least = 0;
  for (const MemberId helper : helpers) {
    const int level = unfitness(helper, rank, sight);
    if (best.empty() || level < least) {
      best.clear();
      least = level;
    }
    if (level == least) best.push_back(helper);
  }
  return best;
}

/// A new leader knows of no member for a moment, which is no reason to move a log.
bool is_unfit(MemberId logger, const std::vector<MemberId>& best, const GangSight& sight) {
  const auto found = sight.members.find(logger);
  if (found != sight.members.end() && !found->second.alive) return found->second.lost;
  return std::find(best.begin(), best.end(), logger) == best.end();
}

/// Members take turns, but for one that has just failed the rank.
MemberId choose_logger(std::vector<MemberId> best, MemberId last, std::uint64_t turn) {
  if (best.size() > 1) std::erase(best, last);
  return best[turn % best.size()];
}

}  // namespace

SealOutcome seal_outcome(const msg::GangRecord& record, const GangSight& sight) {
  const SealCall& seal = sight.seal;
  if (seal.call == 0 || !record.running || record.checkpoints != seal.checkpoints) {
    return SealOutcome::useless;
  }
  SealOutcome outcome = SealOutcome::whole;
  std::uint64_t receives = 0;
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    const msg::RankRecord& rank = record.ranks[number];
    const msg::RankCheckin& checkin = sight.ranks[number].checkin;
    if (!sight.ranks[number].speaks_of(rank) || rank.incarnation > seal.last_id) {
      return SealOutcome::useless;
    }
    if (checkin.seal != seal.call) {
      outcome = SealOutcome::awaited;
      continue;
    }
    if (checkin.sealed.size() != 1) return SealOutcome::useless;
    receives += checkin.sealed.front().sources.size();
  }
  return receives > replay_settings.max_sealed_receives ? SealOutcome::useless : outcome;
}

void take_checkpoints(msg::GangRecord& record, const GangSight& sight, std::uint64_t wall_ms) {
  if (!record.running) return;
  const bool is_sealed = seal_outcome(record, sight) == SealOutcome::whole;
  if (is_sealed) record.coordinated_at = record.checkpoints;
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    msg::RankRecord& rank = record.ranks[number];
    const RankSight& seen = sight.ranks[number];
    if (is_sealed) {
      rank.coordinated = rank.checkpoint;
      rank.coordinated_script = seen.checkin.sealed;
    }
    if (!seen.speaks_of(rank)) continue;
    mention_failed_save(record, seen.checkin, wall_ms);
    if (seen.checkin.checkpoints.empty()) continue;
    const msg::RankCheckpoint& stored = seen.checkin.checkpoints.back();
    if (stored.serial <= rank.marked) continue;
    rank.marked = stored.serial;
    if (!stored.name.empty() || !is_in_bounds(stored)) continue;
    // Its peers will drop what it covers, so it must outlive its rank's member.
    if (stored.holders.size() < (sight.has_keeper_beside(rank.member) ? 2U : 1U)) continue;
    rank.checkpoint = {stored};
    ++record.checkpoints;
    record.checkpoint_ms = wall_ms;
  }
}

void place_logs(msg::GangRecord& record, const GangSight& sight) {
  if (!record.running) return;
  std::vector<MemberId> helpers;
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    msg::RankRecord& rank = record.ranks[number];
    const msg::RankCheckin& checkin = sight.ranks[number].checkin;
    if (rank.incarnation == 0) continue;
    const bool speaks = sight.ranks[number].speaks_of(rank);
    const bool is_own = rank.log.id() > rank.incarnation;
    if (speaks && is_own && checkin.filled_log == rank.log.id()) {
      rank.filled_log = rank.log;
      rank.script.clear();
    }
    if (rank.log.id() == 0 && !(speaks && checkin.wants_log)) continue;
    if (helpers.empty()) helpers = helpers_of(record, sight);
    const std::vector<MemberId> best = best_loggers(helpers, rank, sight);
    const bool is_lost = speaks && is_own && checkin.lost_log == rank.log.id();
    if (best.empty() || (is_own && !is_lost && !is_unfit(rank.log.member(), best, sight))) continue;
    const std::uint64_t id = ++record.last_id;
    rank.log = {choose_logger(best, is_lost ? rank.log.member() : MemberId::none, id), id};
  }
}

bool spoils_coordinated(const msg::RankRecord& rank, msg::LapseCause cause) {
  if (cause != msg::LapseCause::checkpoint) return cause == msg::LapseCause::divergence;
  return !rank.checkpoint.empty() && !rank.coordinated.empty() &&
         rank.checkpoint.front().hash == rank.coordinated.front().hash;
}

void return_to_coordinated(msg::RankRecord& rank) {
  rank.checkpoint = rank.coordinated;
  rank.script = rank.coordinated_script;
  rank.log = rank.filled_log = {};
}

}  // namespace mesh
