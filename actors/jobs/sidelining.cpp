// The dispatcher's side of members on which work fails quickly.
#include <algorithm>

#include "base/log.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/lanes.hpp"

namespace mesh {
namespace {

/// Keeps the answer for a large fleet to one message.
constexpr std::size_t views_for_a_member = 8;

WorkScope scope_of(const Board& board, const OpenJob& job) {
  return {board.line_of(job).tenant.user, job.id};
}

std::set<MemberId> members_at(const Board& board, const WorkScope& scope) {
  std::set<MemberId> members;
  const auto add = [&](const Loan& loan) {
    if (!loan.unsettled.empty()) members.insert(loan.holder);
  };
  if (scope.job != JobId::none) {
    for (const LeaseId lease : board.jobs.at(scope.job).loans) add(board.loans.at(lease));
    return members;
  }
  for (const auto& [lease, loan] : board.loans) {
    if (board.line_of(board.jobs.at(loan.state.job)).tenant.user == scope.user) add(loan);
  }
  return members;
}

}  // namespace

const Sideline* Board::sideline_on(const OpenJob& job, MemberId member, Instant now) const {
  if (sidelines.empty() || job.ranks != 0) return nullptr;
  const WorkScope scope = scope_of(*this, job);
  const Sideline* found = sidelines.find(scope, member);
  const auto could_take_over = [&](const auto& entry) {
    const Holder& other = entry.second;
    if (!other.takes_work() || sidelines.find(scope, entry.first) != nullptr) return false;
    if (!suits(job, other)) return false;
    std::vector<Lane> lanes;
    add_lanes(*this, job, other, now, lanes);
    return std::any_of(lanes.begin(), lanes.end(), [&](const Lane& lane) {
      return is_open(job, lane, now) && !job.bar(lane, now).stands(now);
    });
  };
  const bool holds =
      found != nullptr && std::any_of(holders.begin(), holders.end(), could_take_over);
  return holds ? found : nullptr;
}

bool Board::is_resting(const OpenJob& job, MemberId member, Instant now) const {
  const Sideline* sideline = sideline_on(job, member, now);
  return sideline != nullptr && sideline->until > now;
}

void Dispatcher::weigh(const OpenJob& job, const msg::JobAdvanced& advanced, Context& context) {
  const WorkScope scope = scope_of(board_, job);
  if (job.ranks == 0 && board_.holders.contains(advanced.member)) {
    const Sidelines::Changes changes = board_.sidelines.note(
        {scope, advanced.member, advanced.successes, advanced.quick_failures, advanced.over},
        [&](const WorkScope& work) { return members_at(board_, work); }, context.now());
    for (const Sideline& one : changes.resting) give_way(board_.holders.at(one.member), context);
    for (const Sideline& one : changes.proven) {
      log::warning("{} is {}", board_.holders.at(one.member).record().name, one.why(context.now()));
    }
    reinstate(changes.cleared);
  }
  if (advanced.over) board_.sidelines.forget(scope);
}

void Dispatcher::reinstate(const std::vector<Sideline>& cleared) {
  for (const Sideline& one : cleared) {
    all_due_ = true;
    if (!one.proven) continue;
    log::info("{} is no longer set aside for the {}", board_.holders.at(one.member).record().name,
              one.scope.text());
  }
}

void Dispatcher::on(const msg::SidelinesQuery& /*query*/, Context& context) const {
  msg::SidelineViews views;
  std::map<MemberId, std::size_t> counts;
  for (const Sideline& one : board_.sidelines.all()) {
    if (!one.proven || ++counts[one.member] > views_for_a_member) continue;
    views.sidelines.push_back({.member = one.member,
                               .user = one.scope.user,
                               .job = one.scope.job,
                               .why = one.why(context.now())});
  }
  context.reply(views);
}

}  // namespace mesh
