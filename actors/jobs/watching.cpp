// The dispatcher's part in the answers to those who watch. Each costs a look at the open leases.
#include <algorithm>
#include <tuple>

#include "jobs/dispatcher.hpp"
#include "jobs/watcher_settings.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

/// The items that a job's view shows as leased on account of this loan.
std::uint64_t leased_in(const OpenJob& job, const Loan& loan, Instant now) {
  return counts_as_leased(job, loan, now) ? loan.unsettled.count() : 0;
}

/// Oldest first.
std::vector<JobId> running_jobs(const Board& board, Instant now) {
  std::vector<JobId> running;
  for (const auto& [id, loan] : board.loans) {
    const OpenJob& job = board.jobs.at(loan.state.job);
    if (!job.held && leased_in(job, loan, now) > 0) running.push_back(job.id);
  }
  std::sort(running.begin(), running.end());
  running.erase(std::unique(running.begin(), running.end()), running.end());
  return running;
}

std::uint64_t gpu_millis_in(const Resources& granted) {
  std::uint64_t sum = 0;
  for (const auto& [device, millis] : granted.cards) sum += millis;
  return sum;
}

msg::MemberWork work_on(const Board& board, MemberId member, const Holder& holder) {
  std::map<JobId, std::uint64_t> running;
  for (const LeaseId lease : holder.loans) {
    const msg::LeaseState& state = board.loans.at(lease).state;
    if (state.left > 0) running[state.job] += state.running.size();
  }
  const Resources& granted = board.ledger.granted(member);
  msg::MemberWork lent{.member = member,
                       .cpus = granted.cpus,
                       .gpu_millis = gpu_millis_in(granted),
                       .jobs = running.size()};
  for (const auto& [job, items] : running) lent.work.push_back({.job = job, .running = items});
  std::sort(lent.work.begin(), lent.work.end(), [](const auto& left, const auto& right) {
    return std::tie(right.running, left.job) < std::tie(left.running, right.job);
  });
  lent.work.resize(std::min(lent.work.size(), watcher_settings.jobs_per_member));
  return lent;
}

}  // namespace

void Dispatcher::on(msg::JobTotals totals, Context& context) const {
  std::uint64_t& pending = totals.jobs.at(static_cast<std::size_t>(msg::JobState::pending));
  std::uint64_t& running = totals.jobs.at(static_cast<std::size_t>(msg::JobState::running));
  const std::uint64_t both = pending + running;
  running = std::min<std::uint64_t>(both, running_jobs(board_, context.now()).size());
  pending = both - running;
  for (const auto& [id, loan] : board_.loans) {
    const OpenJob& job = board_.jobs.at(loan.state.job);
    const std::uint64_t leased = leased_in(job, loan, context.now());
    totals.items_leased += leased;
    if (!job.endless) totals.items_queued -= std::min(totals.items_queued, leased);
  }
  for (const auto& [member, holder] : board_.holders) {
    totals.cpus_lent += board_.ledger.granted(member).cpus;
    totals.gpu_millis_lent += gpu_millis_in(board_.ledger.granted(member));
  }
  totals.leases_open = board_.loans.size();
  totals.leases_granted = board_.leases_granted();
  totals.steals = incidents_.steals();
  totals.items_stolen = incidents_.items_stolen();
  totals.expiries = incidents_.expiries();
  context.reply(totals);
}

void Dispatcher::on(msg::SiftJobs sift, Context& context) const {
  sift.running = running_jobs(board_, context.now());
  context.forward(context.asker(), local(Role::replica), sift);
}

void Dispatcher::on(const msg::MembersWorkQuery& query, Context& context) const {
  msg::MembersWork all;
  for (const MemberId member : std::set(query.members.begin(), query.members.end())) {
    const auto holder = board_.holders.find(member);
    if (holder == board_.holders.end() || holder->second.loans.empty()) continue;
    all.members.push_back(work_on(board_, member, holder->second));
  }
  // The job book has the names.
  context.forward(context.asker(), local(Role::replica), all);
}

void Dispatcher::on(const msg::JobTimelineQuery& query, Context& context) const {
  const auto job = board_.jobs.find(query.job);
  const bool is_known = job != board_.jobs.end();
  std::vector<const Loan*> open;
  if (is_known) {
    for (const LeaseId lease : job->second.loans) {
      if (open.size() == watcher_settings.leases_per_job) break;
      const Loan& loan = board_.loans.at(lease);
      if (!loan.loss) open.push_back(&loan);
    }
  }
  const bool over = !is_known || job->second.over;
  context.reply(timelines_.of(query.job, open, over, context.now(), context.wall_ms()));
}

/// History is not worth a second try, so the answer is ignored.
void Dispatcher::propose_incidents(Context& context) {
  const msg::NoteEvents note{.term = board_.term, .events = incidents_.take_news()};
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::NoteEvents>, .body = encode(note).copy()});
}

}  // namespace mesh
