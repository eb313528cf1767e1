// Fills free slots first, then gives each lane its next lease, then looks for something to steal.
#include "jobs/lending.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "jobs/lanes.hpp"
#include "jobs/settings.hpp"
#include "jobs/steal.hpp"

namespace mesh {
namespace {

/// Some of what a member offers: its CPUs and memory, and cards.
struct Part {
  bool host = false;
  CardSet cards = 0;

  bool meets(const Part& other) const { return (host && other.host) || (cards & other.cards) != 0; }
};

Part part_of(const OpenJob& job, const Lane& lane) {
  return {!job.is_kernel(lane), lane.cards};
}

class Pass {
 public:
  Pass(Board& board, std::vector<MemberId> members, bool whole_fleet, Context& context)
      : board_(board), open_(std::move(members)), whole_fleet_(whole_fleet), context_(context) {
    if (board_.kernel_order.empty()) return;
    for (const MemberId member : open_) {
      if (!board_.ledger.capacity(member).cards.empty()) open_cards_.push_back(member);
    }
  }

  void run() {
    auto next = board_.order.begin();
    for (; next != board_.order.end() && !open_.empty(); ++next) visit(board_.jobs.at(next->job));
    if (next == board_.order.end()) return;
    // Every CPU is taken, and only builds for GPUs do without one.
    for (next = board_.kernel_order.lower_bound(*next);
         next != board_.kernel_order.end() && !open_cards_.empty(); ++next) {
      visit(board_.jobs.at(next->job));
    }
  }

 private:
  void visit(OpenJob& job) {
    if (whole_fleet_ || job.eligible == 0) survey(job);
    if (board_.may_lend(job)) serve(job);
    std::erase_if(open_, [&](MemberId member) { return is_closed(job, member); });
    if (!job.demand.has_kernels) return;
    std::erase_if(open_cards_, [&](MemberId member) { return are_cards_closed(job, member); });
  }

  void add_eligible(const OpenJob& job, const Holder& holder, std::vector<Lane>& lanes) const {
    if (!board_.admits(job, holder)) return;
    const auto known = static_cast<std::ptrdiff_t>(lanes.size());
    add_lanes(board_, job, holder, context_.now(), lanes);
    const auto is_shut = [&](const Lane& one) { return !board_.is_open(job, one, context_.now()); };
    lanes.erase(std::remove_if(lanes.begin() + known, lanes.end(), is_shut), lanes.end());
  }

  void survey(OpenJob& job) {
    std::vector<Lane> lanes;
    for (const auto& [member, holder] : board_.holders) add_eligible(job, holder, lanes);
    job.eligible = lanes.size();
    job.best_rate = 0;
    job.total_rate = 0;
    for (const Lane& lane : lanes) {
      job.best_rate = std::max(job.best_rate, job.stake(lane).pace.slot_rate().value_or(0));
      job.total_rate += job.stake(lane).rate();
    }
  }

  /// A card's own variant comes first. Shares of cards go on the fullest ones.
  std::vector<Lane> best_first(const OpenJob& job) const {
    std::vector<Lane> lanes;
    for (const MemberId member : open_) add_eligible(job, board_.holders.at(member), lanes);
    for (const MemberId member : open_cards_) {
      if (job.demand.has_kernels && std::count(open_.begin(), open_.end(), member) == 0) {
        add_eligible(job, board_.holders.at(member), lanes);
      }
    }
    std::vector<std::tuple<bool, double, double, Lane>> scored;
    for (const Lane& lane : lanes) {
      if (claim_on(lane.member).meets(part_of(job, lane))) continue;
      const auto device = static_cast<std::uint32_t>(std::countr_zero(lane.cards));
      const std::uint64_t booked =
          job.demand.cards.is_share() ? board_.ledger.booked(lane.member, device) : 0;
      scored.emplace_back(!job.is_kernel(lane), -static_cast<double>(booked),
                          -board_.score_of(job, lane).total(), lane);
    }
    std::sort(scored.begin(), scored.end());
    lanes.clear();
    for (const auto& one : scored) lanes.push_back(std::get<Lane>(one));
    return lanes;
  }

  void serve(OpenJob& job) {
    std::vector<Lane> lanes = best_first(job);
    const std::vector<Lane> busy = take_busy(job, lanes);
    fill(job, lanes);
    for (const Lane& lane : busy) {
      if (!job.backlog.empty() && has_free_slots(job, lane)) {
        board_.lend(job, lane, job.backlog.take(1), context_);
      }
    }
    for (const Lane& lane : lanes) {
      if (lacks_next_lease(job, lane)) lend(job, lane);
    }
    for (const Lane& lane : lanes) {
      if (job.backlog.empty() && has_free_slots(job, lane)) {
        steal(job, lane);
      } else if (!job.backlog.empty() || would_steal(job, lane)) {
        make_room(job, lane);
      }
    }
  }

  /// One lease each in turn, so that a few long items spread over the fleet. But a card is filled
  /// with shares before the next is begun, so that whole ones stay free.
  void fill(OpenJob& job, std::vector<Lane> hungry) {
    const auto feed = [&](const Lane& lane) {
      return has_free_slots(job, lane) && lend(job, lane);
    };
    while (!hungry.empty()) {
      if (!job.demand.cards.is_share()) {
        std::erase_if(hungry, [&](const Lane& lane) { return !feed(lane); });
      } else if (!feed(hungry.front())) {
        hungry.erase(hungry.begin());
      }
    }
  }

  /// A busy member gets one item at a time, of those that no other has a free slot for.
  std::vector<Lane> take_busy(const OpenJob& job, std::vector<Lane>& lanes) const {
    std::vector<Lane> busy;
    std::erase_if(lanes, [&](const Lane& lane) {
      const bool is_busy = spares_owner(board_, job, lane);
      if (is_busy) busy.push_back(lane);
      return is_busy;
    });
    return busy;
  }

  bool has_free_slots(const OpenJob& job, const Lane& lane) const {
    return board_.slots_for(job, lane) > job.stake(lane).charged;
  }

  /// Whether it runs the job, and each of its leases has started.
  bool lacks_next_lease(const OpenJob& job, const Lane& lane) const {
    const Stake& stake = job.stake(lane);
    if (stake.charged == 0 || board_.gives_way(job, lane)) return false;
    std::uint64_t before_last = 0;
    for (auto lease = stake.working.begin(); std::next(lease) != stake.working.end(); ++lease) {
      before_last += board_.loans.at(*lease).state.left;
    }
    return before_last < stake.charged;
  }

  /// How many lanes like this one would make up the fleet. Where cards and cores share a job, an
  /// equal part of its end would starve the cards and leave the cores to finish last.
  static std::uint64_t peers_of(const OpenJob& job, const Stake& stake) {
    if (!job.demand.has_kernels || stake.rate() <= 0) return job.eligible;
    const double peers = std::clamp(std::round(job.total_rate / stake.rate()), 1.0, 0x1p32);
    return static_cast<std::uint64_t>(peers);
  }

  bool lend(OpenJob& job, const Lane& lane) {
    if (job.backlog.empty()) return false;
    const Stake& stake = job.stake(lane);
    const std::uint64_t size = stake.pace.lease_size(
        board_.slots_for(job, lane), job.backlog.count(), peers_of(job, stake), job.has_image);
    board_.lend(job, lane, job.backlog.take(size), context_);
    return true;
  }

  void steal(OpenJob& job, const Lane& thief) {
    Holder& holder = board_.holders.at(thief.member);
    if (holder.stealing == LeaseId::none) {
      const std::uint64_t free_slots = board_.slots_for(job, thief) - job.stake(thief).charged;
      const auto chosen = choose_steal(board_, job, thief, free_slots, context_.now());
      if (!chosen) return;
      Loan& victim = board_.loans.at(chosen->victim);
      board_.cut(victim, chosen->count, {}, context_);
      victim.thief = thief.member;
      holder.stealing = chosen->victim;
      holder.stealing_for = thief;
    }
    claim(thief.member, part_of(job, thief));
  }

  /// Whether later jobs are all that keeps the lane from a steal.
  bool would_steal(const OpenJob& job, const Lane& lane) const {
    return !later_lanes(job, lane.member, part_of(job, lane)).empty() &&
           choose_steal(board_, job, lane, 1, context_.now());
  }

  /// The job has items waiting. If it could use what later jobs hold on the member, those keep only
  /// what has started, and get nothing new there.
  void make_room(OpenJob& job, const Lane& lane) {
    if (job.max_running != 0 && job.charged >= job.max_running) return;
    const Ledger& ledger = board_.ledger;
    const Resources slot = board_.slot_of(job, lane);
    Part wanted = part_of(job, lane);
    Resources by_earlier_jobs = ledger.granted(lane.member);
    for (const auto& [id, other] : later_lanes(job, lane.member, wanted)) {
      const Stake& stake = board_.jobs.at(id).stake(other);
      by_earlier_jobs.remove(stake.slot, stake.charged);
    }
    if (slots_that_fit(ledger.unreserved(lane.member), by_earlier_jobs, slot) == 0) return;
    if (is_in_doubt(job, lane)) return;
    // A card may be hours in coming, and the CPUs are not left idle for that long.
    wanted.host = wanted.host && ledger.room(lane.member, {.cards = slot.cards}) > 0;
    claim(lane.member, wanted);
    for (const auto& [id, other] : later_lanes(job, lane.member, wanted)) {
      for (const LeaseId lease : board_.jobs.at(id).stake(other).working) {
        Loan& loan = board_.loans.at(lease);
        if (!loan.recalled()) board_.cut(loan, UINT64_MAX, {}, context_);
      }
    }
  }

  /// Emptying a member only to be refused again would hold up the others for nothing. So what was
  /// missing there is first looked for by a check, which takes no slot.
  bool is_in_doubt(OpenJob& job, const Lane& lane) {
    const Bar& bar = job.bar(lane, context_.now());
    const bool missing = bar.refusal == msg::Refusal::missing;
    if (missing && job.stake(lane).working.empty() && bar.until <= context_.now()) {
      job.bars.at(lane.without_cards()).until = context_.now() + job_settings.held_off_missing;
      context_.send(remote(lane.member, Role::executor), msg::CheckJob{.spec = job.spec},
                    raw(job.id));
    }
    return missing || bar.cannot_run();
  }

  /// The lanes in which later jobs hold some of this part of the member.
  std::set<std::pair<JobId, Lane>> later_lanes(const OpenJob& job, MemberId member,
                                               const Part& part) const {
    std::set<std::pair<JobId, Lane>> later;
    for (const LeaseId lease : board_.holders.at(member).loans) {
      const Loan& loan = board_.loans.at(lease);
      const OpenJob& other = board_.jobs.at(loan.state.job);
      if (loan.state.left > 0 && other.rank > job.rank && part.meets(part_of(other, loan.lane()))) {
        later.emplace(other.id, loan.lane());
      }
    }
    return later;
  }

  void claim(MemberId member, const Part& part) {
    Part& claimed = claimed_[member];
    claimed = {claimed.host || part.host, claimed.cards | part.cards};
  }

  Part claim_on(MemberId member) const {
    const auto found = claimed_.find(member);
    return found == claimed_.end() ? Part{} : found->second;
  }

  /// Whether no job after this one can get a CPU on the member.
  bool is_closed(const OpenJob& job, MemberId member) const {
    if (claim_on(member).host) return true;
    return board_.ledger.room(member, {.cpus = 1}) == 0 &&
           later_lanes(job, member, {.host = true}).empty();
  }

  /// Whether none can get a whole card.
  bool are_cards_closed(const OpenJob& job, MemberId member) const {
    const CardSet unclaimed = all_cards & ~claim_on(member).cards;
    for (const auto& [device, millis] : board_.ledger.capacity(member).cards) {
      const bool is_free = board_.ledger.booked(member, device) == 0;
      if (is_free && (unclaimed & card_at(device)) != 0) return false;
    }
    return later_lanes(job, member, {.cards = unclaimed}).empty();
  }

  Board& board_;
  /// The members whose CPUs, and those whose cards, may still be lent.
  std::vector<MemberId> open_;
  std::vector<MemberId> open_cards_;
  /// What is kept, as it comes free, for the jobs that have been served.
  std::map<MemberId, Part> claimed_;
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
