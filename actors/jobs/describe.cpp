// Turns the board into shares, verdicts and reasons.
#include "jobs/describe.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_running_shown = 100'000;
constexpr std::string_view not_selected = "not selected by --select";

/// Empty unless one more item would fit but for services, or they wait for what the job holds.
std::string room_kept_for_services(const Ledger& ledger, MemberId member, const Resources& slot) {
  const Resources all = ledger.capacity(member);
  const Resources held = ledger.granted(member);
  const bool in_the_way = ledger.room(member, slot) == 0 && slots_that_fit(all, held, slot) > 0;
  if (!in_the_way && !ledger.overdrawn(member, slot)) return "";
  const Resources needs = ledger.reserved(member);
  if (needs.cpus > 0 && ledger.room(member, {.cpus = slot.cpus}) == 0) {
    return fmt::format("services need {} of its {} CPUs", needs.cpus, all.cpus);
  }
  return fmt::format("services need {} of its {} of memory", format_size(needs.mem_bytes),
                     format_size(all.mem_bytes));
}

/// What keeps an eligible member from running more of the job.
std::string hindrance(const Board& board, const OpenJob& job, MemberId member) {
  const Stake& stake = job.stake(member);
  if (stake.charged > 0 && !stake.why.empty()) return stake.why;
  if (job.backlog.empty() && stake.charged == 0) return "no item is waiting";
  if (job.max_running != 0 && job.charged >= job.max_running) {
    return fmt::format("the job runs {} at once, which is its cap", job.max_running);
  }
  std::string kept = room_kept_for_services(board.ledger, member, job.demand.slot);
  if (!kept.empty()) return kept;
  if (board.holders.at(member).busy())
    return "its owner is using it, so it takes one item at a time";
  if (stake.charged > 0) return "";
  const auto& loans = board.holders.at(member).loans;
  for (const LeaseId lease : loans) {
    const msg::LeaseState& state = board.loans.at(lease).state;
    if (state.left > 0) return fmt::format("busy with job {}", raw(state.job));
  }
  return board.may_lend(job) ? "about to be lent items" : "";
}

msg::Verdict verdict_on(const Board& board, const OpenJob& job, const Holder& holder, Instant now) {
  const MemberId member = holder.record().id;
  if (const Filter* filter = first_rejection(job.demand, holder.view)) {
    return {.member = member, .why = filter->why(job.demand, holder.view)};
  }
  if (!board.selected(job, member)) return {.member = member, .why = std::string{not_selected}};
  if (holder.evicts_for_owner()) {
    return {.member = member, .why = "its owner is using it, so its items are evicted"};
  }
  if (holder.session == 0) return {.member = member, .why = "has not yet reported to the leader"};
  // A member that has refused is asked again now and then, and is no better while it is asked.
  const Stake& stake = job.stake(member);
  if (stake.held_off_until > now || stake.refusal != msg::Refusal::none) {
    return {.member = member, .why = stake.why};
  }
  const Score scored = board.score_of(job, member);
  return {.member = member,
          .eligible = true,
          .why = hindrance(board, job, member),
          .score = scored.total(),
          .terms = scored.terms()};
}

std::string waiting_reason(const Board& board, const OpenJob& job,
                           const std::vector<msg::Verdict>& verdicts) {
  if (job.awaits_stops) return "its cancelled items are still being stopped";
  if (!board.knows_reservations) return "a new leader is finding out what services need";
  if (!board.may_lend(job)) return "a new leader is waiting for members to say what they hold";
  std::map<std::string, std::size_t> counts;
  for (const auto& verdict : verdicts) ++counts[verdict.why];
  std::string reason;
  for (const auto& [why, count] : counts) {
    reason += fmt::format("{}{} member{}: {}", reason.empty() ? "" : "; ", count,
                          count == 1 ? "" : "s", why);
  }
  return reason;
}

/// Members' own values stay out of the job's reason, which would change with every sample.
void add_selection_details(const Board& board, const OpenJob& job,
                           std::vector<msg::Verdict>& verdicts) {
  if (job.demand.select.empty()) return;
  const msg::FleetView peers = board.peers();
  for (msg::Verdict& verdict : verdicts) {
    if (verdict.why != not_selected) continue;
    verdict.why =
        why_not_selected(job.demand.select, board.holders.at(verdict.member).view, &peers);
  }
}

/// A lease that only asks a member again, after it has refused, does not make the job a running
/// one.
bool counts_as_leased(const OpenJob& job, const Loan& loan) {
  return job.stake(loan.holder).refusal == msg::Refusal::none;
}

void add_leases(const Board& board, const OpenJob& job, bool detail, Instant now,
                msg::JobView& view) {
  std::map<MemberId, msg::Share> shares;
  for (const auto& share : view.shares) shares[share.member] = share;
  for (const LeaseId lease : job.loans) {
    const Loan& loan = board.loans.at(lease);
    if (!counts_as_leased(job, loan)) continue;
    shares[loan.holder].leased += loan.unsettled.count();
    view.leased += loan.unsettled.count();
    for (const std::uint64_t position : loan.state.running) {
      if (detail && loan.unsettled.contains(position) && view.running.size() < max_running_shown) {
        view.running.emplace_back(position, loan.holder, loan.state.attempt);
      }
    }
  }
  std::sort(view.running.begin(), view.running.end(),
            [](const auto& left, const auto& right) { return left.position() < right.position(); });
  view.shares.clear();
  for (auto& [member, share] : shares) {
    share.member = member;
    share.rate = job.stake(member).recent.rate(now);
    view.shares.push_back(share);
  }
}

}  // namespace

void describe(const Board& board, bool detail, Instant now, msg::JobView& view) {
  const auto found = board.jobs.find(view.id);
  if (found == board.jobs.end() || found->second.over || board.holders.empty()) return;
  const OpenJob& job = found->second;
  const std::uint64_t open = view.queued;
  add_leases(board, job, detail, now, view);
  view.queued = open - std::min(open, view.leased);
  view.state = view.leased > 0 ? msg::JobState::running : msg::JobState::pending;
  view.waiting.clear();
  view.stolen = static_cast<std::int64_t>(job.stolen);
  view.rate = job.recent.rate(now);
  if (view.rate > 0 && !view.endless) view.eta_s = static_cast<double>(open) / view.rate;

  if (!detail && view.leased > 0) return;
  std::vector<msg::Verdict> verdicts;
  verdicts.reserve(board.holders.size());
  for (const auto& [member, holder] : board.holders) {
    if (!holder.record().removed) verdicts.push_back(verdict_on(board, job, holder, now));
  }
  if (view.leased == 0) view.waiting = waiting_reason(board, job, verdicts);
  if (!detail) return;
  add_selection_details(board, job, verdicts);
  view.verdicts = std::move(verdicts);
}

msg::Activity activity_of(const Board& board, MemberId member) {
  const auto holder = board.holders.find(member);
  if (holder == board.holders.end()) return {};
  std::map<JobId, msg::JobActivity> by_job;
  for (const LeaseId lease : holder->second.loans) {
    const Loan& loan = board.loans.at(lease);
    msg::JobActivity& job = by_job[loan.state.job];
    job.job = loan.state.job;
    job.running += loan.state.running.size();
    job.leased += std::max(loan.unsettled.count(), loan.state.left);
  }
  msg::Activity activity;
  for (const auto& [id, job] : by_job) activity.jobs.push_back(job);
  return activity;
}

}  // namespace mesh
