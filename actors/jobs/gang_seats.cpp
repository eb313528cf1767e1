// The dispatcher's side of gangs' actors: it starts and stops them, and tells each its seats.
#include "base/log.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/losses.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

msg::GangSeats seats_of(const Board& board, const OpenJob& job) {
  msg::GangSeats told{.term = board.term,
                      .spec = job.spec,
                      .opening = job.opening,
                      .seats = std::vector<msg::GangSeat>(job.ranks),
                      .complete = board.knows_holders(job)};
  for (const LeaseId lease : job.loans) {
    const Loan& loan = board.loans.at(lease);
    if (!loan.is_seat()) continue;
    const std::uint64_t rank = loan.unsettled.front().first();
    told.seats.at(rank) = {lease, loan.holder, loan.is_leaving()};
    if (rank == 0) told.first_address = board.holders.at(loan.holder).record().address;
  }
  return told;
}

}  // namespace

void Dispatcher::tell_gangs(Context& context) {
  while (!board_.gang_news.empty()) {
    const JobId id = *board_.gang_news.begin();
    const auto job = board_.jobs.find(id);
    if (job != board_.jobs.end()) board_.review(job->second, context);
    board_.gang_news.erase(id);
    if (job != board_.jobs.end() && !job->second.over) {
      tell_seats(job->second, context);
    } else {
      tell_end(id, job == board_.jobs.end(), context);
    }
  }
}

void Dispatcher::tell_seats(const OpenJob& job, Context& context) {
  if (job.loans.empty() && !gang_actors_.contains(job.id)) return;
  GangLink& link = gang_actors_[job.id];
  if (link.state == GangLink::State::stopping || link.state == GangLink::State::failed) return;
  msg::GangSeats seats = seats_of(board_, job);
  const Address actor = local(Role::gang, raw(job.id));
  if (std::exchange(link.state, GangLink::State::alive) == GangLink::State::absent) {
    context.spawn(actor, seats);
  } else if (seats != link.told) {
    context.send(actor, seats);
  }
  link.told = std::move(seats);
}

/// The last word names the seats as they were, since their ranks have yet to hear of the end.
void Dispatcher::tell_end(JobId id, bool is_forgotten, Context& context) {
  const auto found = gang_actors_.find(id);
  if (found == gang_actors_.end() || found->second.state == GangLink::State::stopping) return;
  GangLink& link = found->second;
  const Address actor = local(Role::gang, raw(id));
  if (link.state != GangLink::State::alive) {
    gang_actors_.erase(found);
    return;
  }
  if (!std::exchange(link.told.over, true)) context.send(actor, link.told);
  if (!is_forgotten) return;
  link.state = GangLink::State::stopping;
  context.stop(actor);
}

/// A gang's actor has found that a member lost a seat of which this leader never knew.
void Dispatcher::on(const msg::ItemsLost& lost, Context& context) {
  const msg::ItemsLost loss{.member = lost.member, .episode = board_.first_episode()};
  if (!count_loss(board_.losses[loss.member], loss)) return;
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::ItemsLost>, .body = encode(loss).copy()});
}

void Dispatcher::on_gang_exited(const msg::Exited& exited) {
  const JobId id{exited.key};
  const auto found = gang_actors_.find(id);
  if (found == gang_actors_.end()) return;
  if (!exited.failure.empty()) log::warning("the gang of job {}: {}", raw(id), exited.failure);
  if (found->second.state == GangLink::State::stopping) {
    gang_actors_.erase(found);
  } else {
    found->second.state = GangLink::State::failed;
  }
  board_.gang_news.insert(id);
}

void Dispatcher::review_gangs() {
  for (auto& [id, link] : gang_actors_) {
    if (link.state == GangLink::State::failed) link.state = GangLink::State::absent;
    board_.gang_news.insert(id);
  }
}

/// A member that an earlier leader gave up for lost may still hold a rank that was lent again.
/// Whichever of the two answers first, the later lease is the seat.
void Dispatcher::drop_older_seat(OpenJob& job, const msg::LeaseState& state, Context& context) {
  const RangeSet rank{state.owed};
  for (const LeaseId lease : job.loans) {
    Loan& loan = board_.loans.at(lease);
    if (lease > state.lease || loan.unsettled != rank) continue;
    board_.cut(loan, UINT64_MAX, rank, context);
    put_back(loan, rank);
  }
}

}  // namespace mesh
