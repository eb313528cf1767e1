// Keeps each gang whole or out of its seats: one that lacks ranks is mended, or gives all back.
#include "jobs/board.hpp"

namespace mesh {
namespace {

LeaseId seat_on_draining_member(const Board& board, const OpenJob& job) {
  for (const LeaseId lease : job.loans) {
    const Loan& loan = board.loans.at(lease);
    const bool drains = board.holders.at(loan.holder).record().mode == msg::Mode::draining;
    if (drains && loan.is_seat()) return lease;
  }
  return LeaseId::none;
}

Duration patience_of(const OpenJob& job, const OpenGang& gang) {
  if (gang.replays && gang.begun) return placing_settings.long_patience;
  return job.held ? Duration{} : placing_settings.brief_patience;
}

}  // namespace

Muster Board::muster(const OpenJob& job) const {
  Muster muster;
  for (const LeaseId lease : job.loans) {
    const Loan& loan = loans.at(lease);
    if (loan.unsettled.empty()) continue;
    if (!loan.is_seat()) {
      ++muster.returning;
    } else if (loan.is_leaving()) {
      ++muster.leaving;
    } else {
      ++muster.staying;
      muster.running += loan.state.running.empty() ? 0 : 1;
    }
  }
  return muster;
}

void Board::unseat(Loan& loan, Context& context, const Notice& notice) {
  OpenJob& job = job_of(loan);
  if (!gangs.at(job.id).replays) {
    disband(job, context, notice);
  } else if (loan.is_seat() && !loan.is_leaving()) {
    cut(loan, UINT64_MAX, loan.unsettled, context, notice);
    gang_news.insert(job.id);
  }
}

void Board::disband(OpenJob& job, Context& context, const Notice& notice) {
  OpenGang& gang = gangs.at(job.id);
  if (gang.disbanding) return;
  gang = {.replays = gang.replays, .disbanding = true};
  for (const LeaseId lease : job.loans) {
    Loan& loan = loans.at(lease);
    if (!loan.is_seat() || loan.is_leaving()) continue;
    cut(loan, UINT64_MAX, loan.unsettled, context, notice);
  }
  gang_news.insert(job.id);
}

void Board::review(OpenJob& job, Context& context) {
  OpenGang& gang = gangs.at(job.id);
  const Muster ranks = muster(job);
  const bool is_out = ranks.staying + ranks.leaving + ranks.returning == 0;
  if (job.over || (gang.disbanding && is_out)) {
    gang = {.replays = gang.replays};
    whole_pass_due = true;
  }
  // A member that was given up for lost may come back with a seat.
  if (gang.disbanding && ranks.staying > 0) {
    gang.disbanding = false;
    disband(job, context);
  }
  gang.seated = gang.seated || (ranks.staying > 0 && !gang.disbanding);
  const bool is_whole = ranks.leaving + ranks.returning == 0 && job.backlog.empty();
  gang.to_move = is_whole && gang.replays ? seat_on_draining_member(*this, job) : LeaseId::none;
  if (is_whole) {
    gang.begun = gang.begun || (gang.seated && ranks.running == ranks.staying);
    gang.yields = false;
    gang.lacking_since.reset();
  } else if (gang.seated && knows_holders(job)) {
    if (!gang.lacking_since) gang.lacking_since = context.now();
    if (gang.has_lacked(patience_of(job, gang), context.now())) disband(job, context);
  }
  const bool mends = (gang.lacking_since && !gang.yields) || gang.to_move != LeaseId::none;
  const bool changes = mends ? mending.insert(job.id).second : mending.erase(job.id) > 0;
  whole_pass_due = whole_pass_due || changes;
  if (changes) relist(job);
}

std::uint64_t Board::losses_of(MemberId member) const {
  const auto found = losses.find(member);
  return found == losses.end() ? 0 : found->second.count;
}

}  // namespace mesh
