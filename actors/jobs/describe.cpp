// Turns the board into shares, rates and what each member runs.
#include "jobs/describe.hpp"

#include <algorithm>

#include "jobs/order_settings.hpp"
#include "jobs/verdicts.hpp"
#include "jobs/waiting.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_running_shown = 100'000;

msg::VariantShare& variant_in(msg::Share& share, const OpenJob& job, std::uint32_t variant) {
  auto place = std::find_if(share.variants.begin(), share.variants.end(),
                            [&](const auto& one) { return one.variant >= variant; });
  if (place == share.variants.end() || place->variant != variant) {
    place = share.variants.insert(place, {.variant = variant, .name = job.programs[variant].name});
  }
  return *place;
}

void add_rates(const OpenJob& job, Instant now, msg::Share& share) {
  const auto recent = job.member_rates.find(share.member);
  share.rate = recent == job.member_rates.end() ? 0 : recent->second.rate(now);
  for (msg::VariantShare& variant : share.variants) {
    variant.rate = 0;
    for (auto stake = job.stakes.lower_bound({share.member, variant.variant});
         stake != job.stakes.lower_bound({share.member, variant.variant + 1}); ++stake) {
      variant.rate += stake->second.recent.rate(now);
    }
  }
}

void add_leases(const Board& board, const OpenJob& job, bool detail, Instant now,
                msg::JobView& view) {
  std::map<MemberId, msg::Share> shares;
  for (const auto& share : view.shares) shares[share.member] = share;
  for (const LeaseId lease : job.loans) {
    const Loan& loan = board.loans.at(lease);
    if (!counts_as_leased(job, loan, now)) continue;
    const std::uint64_t leased = loan.unsettled.count();
    msg::Share& share = shares[loan.holder];
    share.leased += leased;
    if (job.programs.size() > 1) variant_in(share, job, loan.variant).leased += leased;
    view.leased += leased;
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
    add_rates(job, now, share);
    view.shares.push_back(share);
  }
}

/// It is held or waits for items, and the job book has said so.
bool is_kept_by_book(const OpenJob& job, const msg::JobView& view) {
  return job.held || (view.open && view.done + view.failed == view.items);
}

void explain(const Board& board, const OpenJob& job, Instant now, Explanations& known,
             msg::JobView& view) {
  const auto [never, is_new] = known.never.try_emplace(job.line);
  if (is_new) never->second = why_never_met(board, job);
  if (is_new && !never->second.empty()) known.verdicts += board.holders.size();
  view.never = never->second;
  if (is_kept_by_book(job, view)) return;
  const bool follows = job.listing == Listing::in_line && !board.is_head(job);
  if (const auto same = known.waiting.find(job.line); follows && same != known.waiting.end()) {
    view.waiting = same->second;
    return;
  }
  known.verdicts += board.holders.size();
  view.waiting = waiting_reason(board, job, verdicts_on(board, job, now), now);
  if (follows) known.waiting[job.line] = view.waiting;
}

void describe(const Board& board, bool detail, Instant now, Explanations& known,
              msg::JobView& view) {
  const auto found = board.jobs.find(view.id);
  if (found == board.jobs.end() || found->second.over || board.holders.empty()) return;
  const OpenJob& job = found->second;
  const std::uint64_t open = view.queued;
  add_leases(board, job, detail, now, view);
  view.queued = open - std::min(open, view.leased);
  if (!is_kept_by_book(job, view)) {
    view.state = view.leased > 0 ? msg::JobState::running : msg::JobState::pending;
    view.waiting.clear();
  }
  view.stolen = static_cast<std::int64_t>(job.stolen);
  view.preempted = job.preempted;
  view.advice_trouble = board.line_of(job).advice_trouble;
  view.rate = job.recent.rate(now);
  if (view.rate > 0 && !view.endless && !view.open) {
    view.eta_s = static_cast<double>(open) / view.rate;
  }

  const bool lacks_ranks = job.ranks != 0 && !job.backlog.empty();
  if (view.leased == 0 || lacks_ranks) explain(board, job, now, known, view);
  if (!detail) return;
  known.verdicts += board.holders.size();
  view.verdicts = verdicts_on(board, job, now);
  add_selection_details(board, job, view.verdicts);
}

}  // namespace

bool counts_as_leased(const OpenJob& job, const Loan& loan, Instant now) {
  return job.bar(loan.lane(), now).refusal == msg::Refusal::none;
}

msg::JobViews describe(const Board& board, msg::DescribeJobs question, Explanations& kept,
                       Instant now) {
  msg::JobViews page{.jobs = std::move(question.jobs), .more = question.more};
  if (now - kept.since > order_settings.reasons_kept) kept = {.since = now};
  Explanations fresh;
  const bool is_costly = page.jobs.size() > 1 && board.holders.size() > order_settings.large_fleet;
  Explanations& known = is_costly ? kept : fresh;
  known.verdicts = 0;
  auto view = page.jobs.begin();
  for (; view != page.jobs.end() && known.verdicts < order_settings.verdicts_per_page; ++view) {
    describe(board, question.detail, now, known, *view);
  }
  page.more = page.more || view != page.jobs.end();
  page.jobs.erase(view, page.jobs.end());
  return page;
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
