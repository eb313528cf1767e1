// Counts the members' verdicts on a job.
#include "jobs/waiting.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "jobs/gang_waiting.hpp"
#include "jobs/verdicts.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

/// More jobs than this in the way are not named, and more reasons are counted together.
constexpr std::size_t max_jobs_named = 3;
constexpr std::size_t max_waiting_reasons = 8;

using Tally = std::map<std::string, std::size_t>;

void merge_jobs(Tally& tally, std::string_view start, const std::string& summary) {
  const auto is_such = [&](const auto& one) { return one.first.starts_with(start); };
  if (std::cmp_less_equal(std::count_if(tally.begin(), tally.end(), is_such), max_jobs_named))
    return;
  std::size_t members = 0;
  for (const auto& one : tally) members += is_such(one) ? one.second : 0;
  std::erase_if(tally, is_such);
  tally[summary] = members;
}

/// The commonest first.
std::string text_of(const Tally& tally) {
  std::vector<std::pair<std::string, std::size_t>> reasons(tally.begin(), tally.end());
  std::stable_sort(reasons.begin(), reasons.end(),
                   [](const auto& one, const auto& other) { return one.second > other.second; });
  for (; reasons.size() > max_waiting_reasons; reasons.pop_back()) {
    auto& rest = reasons[max_waiting_reasons - 1];
    rest = {"other reasons", rest.second + reasons.back().second};
  }
  std::string text;
  for (const auto& [why, count] : reasons) {
    text += fmt::format("{}{} member{}: {}", text.empty() ? "" : "; ", count, count == 1 ? "" : "s",
                        why);
  }
  return text;
}

/// Whether --select fails the member for what it is, and not for how it is doing.
bool is_never_selected(const Board& board, const OpenJob& job, const Holder& holder) {
  if (board.selected(job, holder.record().id)) return false;
  msg::MemberView unloaded = holder.view;
  unloaded.load.clear();
  return why_not_selected(job.demand.select, unloaded).find("unknown") == std::string::npos;
}

std::string why_never_on(const Board& board, const OpenJob& job, const Holder& holder) {
  if (const Filter* filter = first_lasting_rejection(job.demand, holder.view)) {
    return filter->why(job.demand, holder.view);
  }
  const std::size_t pinnable = holder.host().layout.size();
  if (board.line_of(job).request.pin_cores && pinnable < job.demand.slot.cpus) {
    return fmt::format("it can pin {} CPUs", pinnable);
  }
  const Tenant& tenant = board.line_of(job).tenant;
  std::string why = why_forbidden(board.policy, tenant, holder.record());
  if (why.empty()) {
    why = why_never(member_draws(board.policy, tenant, least_needs(job.demand), holder.record()));
  }
  return why.empty() && is_never_selected(board, job, holder) ? std::string{not_selected} : why;
}

std::string why_at_work(const Board& board, const OpenJob& job) {
  if (job.ranks == 0) return "has yet to say that the job's last items there have ended";
  return board.gangs.at(job.id).disbanding ? "waits for the stop"
                                           : "holds as many of its ranks as it can";
}

}  // namespace

std::string waiting_reason(const Board& board, const OpenJob& job,
                           const std::vector<msg::Verdict>& verdicts, Instant now) {
  if (job.awaits_stops) return "its cancelled items are still being stopped";
  if (!board.knows_reservations) return "a new leader is finding out what services need";
  if (!board.may_lend(job)) return "a new leader is waiting for members to say what they hold";
  // What holds for the whole fleet is said once.
  const std::string counted = why_counted_out(board, job, board.line_of(job).draws);
  const std::string at_work = why_at_work(board, job);
  Tally tally;
  for (const auto& verdict : verdicts) {
    // A member that is at work for the job has no other reason.
    const std::string& why = verdict.why.empty() ? at_work : verdict.why;
    if (why != counted) ++tally[why];
  }
  merge_jobs(tally, busy_with_job, "busy with other jobs");
  merge_jobs(tally, kept_for_job, "kept for earlier jobs");
  const std::string members = text_of(tally);
  if (job.ranks != 0) {
    return why_gang_waits(board, job, now) + (members.empty() ? "" : "; " + members);
  }
  return members + (members.empty() || counted.empty() ? "" : "; ") + counted;
}

std::string why_never_met(const Board& board, const OpenJob& job) {
  if (std::string why = why_never(board.line_of(job).draws); !why.empty()) return why;
  Tally tally;
  std::vector<const Holder*> able;
  for (const auto& [member, holder] : board.holders) {
    if (holder.record().removed) continue;
    if (holder.record().host.empty()) return "";
    const std::string why = why_never_on(board, job, holder);
    if (!why.empty()) {
      ++tally[why];
    } else if (job.ranks == 0) {
      return "";
    } else {
      able.push_back(&holder);
    }
  }
  return able.empty() ? text_of(tally) : why_gang_never_fits(board, job, able);
}

}  // namespace mesh
