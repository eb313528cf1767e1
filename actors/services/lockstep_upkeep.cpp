// Commits what the ranks of a lockstep group report, and ends an epoch that has lost one of them.
#include <algorithm>

#include "schema/lockstep.hpp"
#include "services/pass.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// Null unless the report has a checkpoint that may be committed.
const msg::Checkpoint* stored_by(const msg::InstanceReport* report) {
  if (report == nullptr || report->stored.empty()) return nullptr;
  const msg::Checkpoint& stored = report->stored.front();
  const bool spreading = stored.final && report->phase != msg::Phase::ended;
  return stored.instance != report->instance || spreading ? nullptr : &stored;
}

bool has_stored_for_good(const msg::InstanceReport* report) {
  const msg::Checkpoint* stored = stored_by(report);
  return stored != nullptr && stored->final;
}

}  // namespace

bool Pass::is_deciding(const Party& ranks) const {
  return std::any_of(ranks.begin(), ranks.end(), [&](auto* rank) { return watch(*rank).deciding; });
}

void Pass::tend_lockstep(const msg::ServiceRecord& head) {
  const Party ranks = chart_.table.ranks_of(head);
  if (is_deciding(ranks)) return;
  if (!chart_.table.is_placed(head)) {
    watch(head).stranded_since.reset();
    if (head.wanted == msg::Wanted::running) form(ranks);
    return;
  }
  if (commit_barrier(ranks)) return;
  const bool stranded = is_stranded(ranks);
  bool whole = true;
  for (const msg::ServiceRecord* rank : ranks) whole = tend_rank(*rank, stranded) && whole;
  if (is_deciding(ranks) || head.ending != msg::EpochEnd::none || head.fresh ||
      head.wanted != msg::Wanted::running) {
    return;
  }
  if (whole) {
    steer_lockstep(ranks);
  } else {
    propose_after_loss(ranks);
  }
}

bool Pass::commit_barrier(const Party& ranks) {
  const msg::ServiceRecord& head = *ranks.front();
  msg::StoreLockstep command{.service = head.id, .epoch = head.lockstep.front().epoch};
  for (const msg::ServiceRecord* rank : ranks) {
    const msg::Checkpoint* stored = stored_by(chart_.report(*rank));
    if (stored == nullptr) return false;
    command.checkpoints.push_back(*stored);
    const msg::Checkpoint& first = command.checkpoints.front();
    if (stored->steps != first.steps || stored->final != first.final) return false;
  }
  const msg::Checkpoint& first = command.checkpoints.front();
  if (!head.checkpoint.empty() && head.checkpoint.front().instance == first.instance &&
      head.checkpoint.front().serial >= first.serial) {
    return false;
  }
  decide(head, command);
  return true;
}

/// Once one rank has stored its view for good, all have taken their last step. One that then does
/// not reach the barrier lacks a mail, whose sender may be gone.
bool Pass::is_stranded(const Party& ranks) {
  bool stored = false;
  bool behind = false;
  for (const msg::ServiceRecord* rank : ranks) {
    const msg::InstanceReport* report = chart_.report(*rank);
    stored |= has_stored_for_good(report);
    behind |= report != nullptr && !report->halted && !has_stored_for_good(report) &&
              !station(member_of(*rank)).lost();
  }
  auto& since = watch(*ranks.front()).stranded_since;
  since = stored && behind ? std::optional{since.value_or(now_)} : std::nullopt;
  return since && now_ >= *since + service_settings.fence;
}

/// Whether the rank is there, and has not ended.
bool Pass::tend_rank(const msg::ServiceRecord& rank, bool stranded) {
  if (rank.instance.empty()) return false;
  watch(rank).obstacle.clear();
  const msg::InstanceReport* report = chart_.report(rank);
  if (!has_stored_for_good(report)) return !tend_end(rank) && report != nullptr;
  if (stranded || rank.ending == msg::EpochEnd::broken || gives_up_view(rank)) {
    after_end(rank,
              {.why = "it stopped at a barrier that another rank did not reach", .touched = true});
  }
  return false;
}

/// The lost member's permit has yet to run out, and the proposal can be looked at meanwhile.
void Pass::propose_after_loss(const Party& ranks) {
  const msg::ServiceRecord& head = *ranks.front();
  const auto lost = std::find_if(ranks.begin(), ranks.end(), [&](const auto* rank) {
    return station(member_of(*rank)).lost_for >= service_settings.loss_lasts;
  });
  if (lost == ranks.end()) return;
  if (waits_for_member(**lost)) {
    if (head.errand == msg::Errand::reform) end_errand(head, watch(**lost).obstacle);
    return;
  }
  const LockstepSets sets(chart_, siting_, head);
  if (!sets.required().empty() || sets.any_unheard()) return;
  if (sets.admits(head.lockstep.front().proposal)) return;
  propose(head, sets, sets.choose(false), chart_.name(member_of(**lost)) + " was lost");
}

}  // namespace mesh
