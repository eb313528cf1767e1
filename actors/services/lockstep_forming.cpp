// Which members a lockstep group is to have: its first set, proposals, and planned re-forms.
#include <algorithm>

#include "policy/service_score.hpp"
#include "schema/lockstep.hpp"
#include "services/pass.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

std::string why_not_required(const msg::ServiceRecord& head, const LockstepSets& sets) {
  const std::string why = sets.objection(sets.required());
  if (starts_as_deployed(head) && !spec_of(head).members.empty()) {
    return "the members that it lists cannot take it: " + why;
  }
  return fmt::format("it is pinned to its members until `mesh unpin {}`; {}", name_of(head), why);
}

std::string why_not_proposed(const msg::LockstepRecord& group, const LockstepSets& sets) {
  return "the proposed members cannot take it: " + sets.objection(group.proposal);
}

}  // namespace

void Pass::propose(const msg::ServiceRecord& head, const LockstepSets& sets, const MemberSet& set,
                   const std::string& why) {
  const msg::LockstepRecord& group = head.lockstep.front();
  if (set == group.proposal) return;
  decide(head, msg::ProposeLockstep{
                   .service = head.id,
                   .epoch = group.epoch,
                   .members = set,
                   .why = set.empty() ? "" : fmt::format("{}: {}", sets.describe(set), why)});
}

void Pass::halt(const msg::ServiceRecord& head, MemberSet next, std::string why) {
  decide(head, msg::HaltLockstep{.service = head.id,
                                 .epoch = head.lockstep.front().epoch,
                                 .next = std::move(next),
                                 .why = std::move(why)});
}

void Pass::form(const Party& ranks) {
  const auto is_held_back = [&](const auto* rank) { return now_ < watch(*rank).retry_at; };
  if (!may_place_ || std::any_of(ranks.begin(), ranks.end(), is_held_back)) return;
  const msg::ServiceRecord& head = *ranks.front();
  const LockstepSets sets(chart_, siting_, head);
  const MemberSet set = set_to_form(head, sets);
  if (set.empty()) return;
  watch(head).obstacle.clear();
  msg::FormLockstep command{
      .service = head.id, .epoch = head.lockstep.front().epoch, .why = "on " + sets.describe(set)};
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    command.ranks.push_back({.service = ranks[at]->id,
                             .member = set[at],
                             .session = station(set[at]).checkin.session,
                             .gpus = sets.cards_on(set[at])});
  }
  decide(head, command);
  decided_.back().places = true;
  may_place_ = false;
}

/// Empty if it has to wait.
MemberSet Pass::set_to_form(const msg::ServiceRecord& head, const LockstepSets& sets) {
  const msg::LockstepRecord& group = head.lockstep.front();
  if (MemberSet required = sets.required(); !required.empty()) {
    if (sets.admits(required)) return required;
    cannot_form(head, sets, why_not_required(head, sets));
    return {};
  }
  if (sets.admits(group.next)) return group.next;
  const bool accepted = head.errand == msg::Errand::reform && !group.proposal.empty();
  if (accepted && sets.admits(group.proposal)) return group.proposal;
  // A new leader may hear from the members that it has before those that it is to go to.
  if (sets.any_unheard() && (accepted || !group.next.empty() || !sets.admits(group.members))) {
    watch(head).obstacle = "some members have not yet checked in with the leader";
    return {};
  }
  if (accepted && group.next == group.proposal) {
    end_errand(head, why_not_proposed(group, sets));
    return {};
  }
  if (sets.admits(group.members)) return group.members;
  MemberSet set = sets.admits(group.proposal) ? group.proposal : sets.choose(false);
  if (set.empty()) {
    cannot_form(head, sets, sets.obstacle());
    return {};
  }
  if (head.errand != msg::Errand::none || group.members.empty() || !group.next.empty()) return set;
  if (set != group.proposal) {
    propose(head, sets, set, sets.objection(group.members));
  } else if (chart_.table.scheduler.autoreform) {
    return set;
  } else {
    watch(head).obstacle =
        fmt::format("{}; `mesh group {} reform` starts it on {}", sets.objection(group.members),
                    name_of(head), sets.names(set));
  }
  return {};
}

void Pass::cannot_form(const msg::ServiceRecord& head, const LockstepSets& sets, std::string why) {
  watch(head).obstacle = why;
  const bool hopeless = head.errand != msg::Errand::deploy || sets.any_banned();
  if (head.errand != msg::Errand::none && hopeless && !sets.any_unheard()) {
    end_errand(head, std::move(why));
  } else {
    propose(head, sets, {}, {});
  }
}

/// Every rank is there, and nothing has asked the epoch to end.
void Pass::steer_lockstep(const Party& ranks) {
  const msg::ServiceRecord& head = *ranks.front();
  const msg::LockstepRecord& group = head.lockstep.front();
  for (const MemberId member : group.members) {
    if (!station(member).checkin.leaving) continue;
    halt(head, {}, chart_.name(member) + " is stopping");
    return;
  }
  if (redeploy_lockstep(head)) return;
  const bool runs = std::all_of(ranks.begin(), ranks.end(), [&](const auto* rank) {
    const msg::InstanceReport& report = *chart_.report(*rank);
    return report.phase == msg::Phase::running ||
           (report.phase == msg::Phase::held && report.touched && report.steps > 0);
  });
  if (head.errand == msg::Errand::reform && !group.proposal.empty()) {
    const LockstepSets sets(chart_, siting_, head);
    if (sets.admits(group.proposal)) {
      halt(head, group.proposal, fmt::format("to {}, as asked", sets.describe(group.proposal)));
    } else if (!sets.any_unheard()) {
      end_errand(head, why_not_proposed(group, sets));
    }
  } else if (head.errand != msg::Errand::none && runs) {
    end_errand(head, {});
  } else {
    reform_if_forced(head);
  }
}

/// Whether its content or its members are not those that a deploy asks for.
bool Pass::redeploy_lockstep(const msg::ServiceRecord& head) {
  const msg::Instance& instance = head.instance.front();
  const bool changed = !same_content(spec_of(head), spec_of(instance));
  // What has just been placed is not judged again: its own load may have made it fail --select.
  if (!changed && (head.errand != msg::Errand::deploy || raw(instance.id) > head.ticket)) {
    return false;
  }
  const LockstepSets sets(chart_, siting_, head);
  const MemberSet& members = head.lockstep.front().members;
  const MemberSet required = sets.required();
  MemberSet set = required.empty() ? members : required;
  if (!changed && set == members && sets.admits(set)) return false;
  if (!sets.admits(set) && sets.any_unheard()) return true;
  if (!sets.admits(set)) set = required.empty() ? sets.choose(false) : MemberSet{};
  if (!set.empty()) {
    halt(
        head, set,
        fmt::format("to {}, {}", sets.describe(set), changed ? "with new content" : "as deployed"));
    return true;
  }
  const std::string why = required.empty() ? sets.obstacle() : why_not_required(head, sets);
  watch(head).obstacle = why;
  if (head.errand != msg::Errand::none) end_errand(head, why + "; what ran before goes on");
  return true;
}

void Pass::reform_if_forced(const msg::ServiceRecord& head) {
  const msg::ServiceSpec& spec = spec_of(head);
  const bool yields = !spec.pin && !chart_.table.scheduler.paused &&
                      now_ >= watch(head).placed_at + service_settings.settling;
  std::string must;
  std::string should;
  for (const MemberId member : head.lockstep.front().members) {
    const Station& home = station(member);
    const std::string forbidden =
        why_forbidden(chart_.policy, tenant_of(work_of(spec)), home.record());
    if (!forbidden.empty()) must = fmt::format("{}: {}", chart_.name(member), forbidden);
    if (home.record().mode == msg::Mode::draining) must = chart_.name(member) + " is draining";
    if (yields && owner_is_busy(home.view))
      should = chart_.name(member) + " is wanted by its owner";
  }
  const std::string& why = must.empty() ? should : must;
  if (why.empty()) return;
  const LockstepSets sets(chart_, siting_, head);
  const bool is_free = sets.required().empty();
  const MemberSet set = is_free ? sets.choose(must.empty()) : MemberSet{};
  if (set.empty()) {
    watch(head).obstacle = fmt::format("it should re-form ({}), and cannot: {}", why,
                                       is_free ? sets.obstacle() : why_not_required(head, sets));
  } else {
    halt(head, set, fmt::format("to {}: {}", sets.describe(set), why));
  }
}

/// Nothing is to be done for it but perhaps to gain.
bool Pass::is_at_ease(const Party& ranks) const {
  const msg::ServiceRecord& head = *ranks.front();
  const auto is_there = [&](const msg::ServiceRecord* rank) {
    const msg::InstanceReport* report = chart_.report(*rank);
    return report != nullptr && report->touched && report->phase != msg::Phase::ended &&
           !station(member_of(*rank)).lost();
  };
  return head.wanted == msg::Wanted::running && head.errand == msg::Errand::none &&
         head.ending == msg::EpochEnd::none && std::all_of(ranks.begin(), ranks.end(), is_there);
}

void Pass::seek_better_set(const msg::ServiceRecord& head) {
  const Party ranks = chart_.table.ranks_of(head);
  if (is_deciding(ranks)) return;
  Watch& own = watch(head);
  const MemberSet watched = std::exchange(own.better_set, {});
  if (!is_at_ease(ranks)) return;
  const msg::LockstepRecord& group = head.lockstep.front();
  const LockstepSets sets(chart_, siting_, head);
  const bool seeks = !spec_of(head).pin && !chart_.table.scheduler.paused;
  const bool measured = sets.is_measured(group.members);
  // A new leader has yet to measure, and leaves the proposal of the last one alone for a while.
  const bool measuring = !measured && now_ < own.placed_at + service_settings.settling;
  if (seeks && (measuring || sets.any_unheard())) return;
  const auto is_better = [&](const MemberSet& set) {
    return seeks && measured && sets.admits(set) &&
           is_clearly_better(sets.cost_us(set), sets.cost_us(group.members));
  };
  MemberSet set = is_better(group.proposal) ? group.proposal : watched;
  if (!is_better(set)) set = sets.fastest();
  if (is_better(set)) own.better_set = set;
  if (set != watched || !own.gain_since) own.gain_since = now_;
  const bool lasts = is_better(set) && now_ >= *own.gain_since + service_settings.gain_lasts;
  const std::string why = "clearly better than " + sets.describe(group.members);
  if (!is_better(group.proposal)) {
    propose(head, sets, lasts ? set : MemberSet{}, why);
    return;
  }
  // A rank with more work than the others makes any member look slow, so each try waits longer.
  const Duration cool_down = backed_off(service_settings.cool_down, own.reforms_for_gain,
                                        service_settings.longest_cool_down);
  if (lasts && chart_.table.scheduler.autoreform && now_ >= own.placed_at + cool_down) {
    ++own.reforms_for_gain;
    halt(head, set, fmt::format("to {}: {}", sets.describe(set), why));
  }
}

}  // namespace mesh
