// Fills free slots first, then gives each member its next lease, then looks for something to steal.
#include "jobs/lending.hpp"

#include <algorithm>

#include "jobs/settings.hpp"
#include "jobs/steal.hpp"

namespace mesh {
namespace {

class Pass {
 public:
  Pass(Board& board, std::vector<MemberId> members, bool whole_fleet, Context& context)
      : board_(board), open_(std::move(members)), whole_fleet_(whole_fleet), context_(context) {}

  void run() {
    for (const Rank& rank : board_.order) {
      if (open_.empty()) return;
      OpenJob& job = board_.jobs.at(rank.job);
      if (whole_fleet_ || job.eligible == 0) survey(job);
      if (board_.may_lend(job)) serve(job);
      std::erase_if(open_, [&](MemberId member) { return is_closed(job, member); });
    }
  }

 private:
  void survey(OpenJob& job) {
    job.eligible = 0;
    job.best_rate = 0;
    for (const auto& [member, holder] : board_.holders) {
      if (!board_.eligible(job, holder, context_.now())) continue;
      ++job.eligible;
      job.best_rate = std::max(job.best_rate, job.stake(member).pace.slot_rate().value_or(0));
    }
  }

  std::vector<MemberId> best_first(const OpenJob& job) const {
    std::vector<std::pair<double, MemberId>> scored;
    for (const MemberId member : open_) {
      if (board_.eligible(job, board_.holders.at(member), context_.now())) {
        scored.emplace_back(-board_.score_of(job, member).total(), member);
      }
    }
    std::sort(scored.begin(), scored.end());
    std::vector<MemberId> members;
    members.reserve(scored.size());
    for (const auto& [negated_score, member] : scored) members.push_back(member);
    return members;
  }

  void serve(OpenJob& job) {
    std::vector<MemberId> members = best_first(job);
    const std::vector<MemberId> busy = take_busy(members);
    // One lease each in turn, so that a few long items spread over the fleet.
    for (auto hungry = members; !hungry.empty();) {
      std::erase_if(hungry, [&](MemberId m) { return !has_free_slots(job, m) || !lend(job, m); });
    }
    for (const MemberId member : busy) {
      if (!job.backlog.empty() && has_free_slots(job, member)) {
        board_.lend(job, member, job.backlog.take(1), context_);
      }
    }
    for (const MemberId member : members) {
      if (lacks_next_lease(job, member)) lend(job, member);
    }
    for (const MemberId member : members) {
      if (job.backlog.empty() && has_free_slots(job, member)) {
        steal(job, member);
      } else if (!job.backlog.empty() || would_steal(job, member)) {
        make_room(job, member);
      }
    }
  }

  /// A busy member gets one item at a time, of those that no other has a free slot for.
  std::vector<MemberId> take_busy(std::vector<MemberId>& members) const {
    std::vector<MemberId> busy;
    std::erase_if(members, [&](MemberId member) {
      const bool is_busy = board_.holders.at(member).busy();
      if (is_busy) busy.push_back(member);
      return is_busy;
    });
    return busy;
  }

  bool has_free_slots(const OpenJob& job, MemberId member) const {
    return board_.slots_for(job, member) > job.stake(member).charged;
  }

  /// Whether it runs the job, and each of its leases has started.
  bool lacks_next_lease(const OpenJob& job, MemberId member) const {
    const Stake& stake = job.stake(member);
    if (stake.charged == 0 || board_.gives_way(job, member)) return false;
    std::uint64_t before_last = 0;
    for (auto lease = stake.working.begin(); std::next(lease) != stake.working.end(); ++lease) {
      before_last += board_.loans.at(*lease).state.left;
    }
    return before_last < stake.charged;
  }

  bool lend(OpenJob& job, MemberId member) {
    if (job.backlog.empty()) return false;
    const std::uint64_t size = job.stake(member).pace.lease_size(board_.slots_for(job, member),
                                                                 job.backlog.count(), job.eligible);
    board_.lend(job, member, job.backlog.take(size), context_);
    return true;
  }

  void steal(OpenJob& job, MemberId thief) {
    Holder& holder = board_.holders.at(thief);
    if (holder.stealing == LeaseId::none) {
      const std::uint64_t free_slots = board_.slots_for(job, thief) - job.stake(thief).charged;
      const auto chosen = choose_steal(board_, job, thief, free_slots, context_.now());
      if (!chosen) return;
      Loan& victim = board_.loans.at(chosen->victim);
      board_.cut(victim, chosen->count, {}, context_);
      victim.thief = thief;
      holder.stealing = chosen->victim;
    }
    claimed_.insert(thief);
  }

  /// Whether later jobs are all that keeps the member from a steal.
  bool would_steal(const OpenJob& job, MemberId member) const {
    return !later_jobs_on(job, member).empty() &&
           choose_steal(board_, job, member, 1, context_.now());
  }

  /// The job has items waiting. If it could use slots that later jobs hold on the member, those
  /// keep only what has started, and get nothing new there.
  void make_room(OpenJob& job, MemberId member) {
    if (job.max_running != 0 && job.charged >= job.max_running) return;
    Resources by_earlier_jobs = board_.ledger.granted(member);
    const std::set<JobId> later = later_jobs_on(job, member);
    for (const JobId id : later) {
      const OpenJob& other = board_.jobs.at(id);
      by_earlier_jobs.remove(other.demand.slot, other.stake(member).charged);
    }
    if (slots_that_fit(board_.ledger.unreserved(member), by_earlier_jobs, job.demand.slot) == 0) {
      return;
    }
    if (is_in_doubt(job, member)) return;
    claimed_.insert(member);
    for (const JobId id : later) {
      for (const LeaseId lease : board_.jobs.at(id).stake(member).working) {
        Loan& loan = board_.loans.at(lease);
        if (!loan.recalled()) board_.cut(loan, UINT64_MAX, {}, context_);
      }
    }
  }

  /// Emptying a member only to be refused again would hold up the others for nothing. So what was
  /// missing there is first looked for by a check, which takes no slot.
  bool is_in_doubt(OpenJob& job, MemberId member) {
    const msg::Refusal refusal = job.stake(member).refusal;
    if (refusal == msg::Refusal::missing && job.stake(member).working.empty()) {
      job.stakes.at(member).held_off_until = context_.now() + job_settings.held_off_missing;
      context_.send(remote(member, Role::executor), msg::CheckJob{.spec = job.spec}, raw(job.id));
    }
    return refusal == msg::Refusal::missing || refusal == msg::Refusal::unusable;
  }

  std::set<JobId> later_jobs_on(const OpenJob& job, MemberId member) const {
    std::set<JobId> later;
    for (const LeaseId lease : board_.holders.at(member).loans) {
      const msg::LeaseState& state = board_.loans.at(lease).state;
      if (state.left > 0 && board_.jobs.at(state.job).rank > job.rank) later.insert(state.job);
    }
    return later;
  }

  /// Whether no job after this one can get anything on the member.
  bool is_closed(const OpenJob& job, MemberId member) const {
    if (claimed_.contains(member)) return true;
    return board_.ledger.room(member, {.cpus = 1}) == 0 && later_jobs_on(job, member).empty();
  }

  Board& board_;
  /// The members that may still be served.
  std::vector<MemberId> open_;
  /// Those whose next free slots are kept for a job that has been served.
  std::set<MemberId> claimed_;
  bool whole_fleet_;
  Context& context_;
};

}  // namespace

void lend_to(Board& board, std::vector<MemberId> members, Context& context) {
  Pass(board, std::move(members), false, context).run();
}

void lend_to_all(Board& board, Context& context) {
  std::vector<MemberId> members;
  for (const auto& [member, holder] : board.holders) {
    if (holder.session != 0) members.push_back(member);
  }
  Pass(board, std::move(members), true, context).run();
}

}  // namespace mesh
