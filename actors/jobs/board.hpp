// What the leader knows of jobs, members and leases, and the few ways in which that changes.
//
// Every open item of a job is in exactly one place: its backlog, or one loan's `unsettled`.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/actor.hpp"
#include "jobs/backlog.hpp"
#include "jobs/lane.hpp"
#include "jobs/pace.hpp"
#include "jobs/spec.hpp"
#include "schema/job_book.hpp"

namespace mesh {

/// The leader's side of a lease.
struct Loan {
  MemberId holder = MemberId::none;
  std::uint32_t variant = 0;
  CardSet cards = 0;
  /// Of the spec that it was lent with.
  std::uint32_t revision = 0;
  RangeSet unsettled;
  /// What the holder last said; until it has spoken, what it was offered.
  msg::LeaseState state;
  bool heard = false;
  /// Lent to a busy member, and so not recalled for that reason.
  bool minimal = false;
  /// How much of its `done` and its busy time has gone into the holder's pace.
  std::uint64_t learned_done = 0;
  Duration learned_busy{};
  /// Its lease actor has gone, and its items return when the loss is committed.
  std::optional<msg::ItemsLost> loss;

  /// The last cut that was asked for, and who is waiting for its tail.
  msg::Cut cut;
  MemberId thief = MemberId::none;

  LeaseId id() const { return state.lease; }
  Lane lane() const { return {holder, variant, cards}; }
  Duration busy() const { return Duration{static_cast<std::int64_t>(state.busy_ns)}; }
  bool cutting() const { return cut.serial > state.cut; }
  /// Whether all that has not started has been asked back.
  bool recalled() const { return cut.count == UINT64_MAX; }

  MESH_STATE(holder, variant, cards, revision, unsettled, state, heard, minimal, learned_done,
             learned_busy, loss, cut, thief)
};

/// One lane's part in one job.
struct Stake {
  /// Its loans that still run or wait, oldest first.
  std::set<LeaseId> working;
  Resources slot;
  /// The newest grant, and how much of it the items that it holds can use.
  std::uint64_t slots = 0;
  std::uint64_t charged = 0;
  /// When it was last known to run something, or was first given something to run.
  Instant last_active;
  Pace pace;
  RateWindow recent;

  /// Items a second over its slots, or 0 while that is not known.
  double rate() const { return pace.slot_rate().value_or(0) * static_cast<double>(slots); }

  MESH_STATE(working, slot, slots, charged, last_active, pace, recent)
};

/// What holds a lane off a job.
struct Bar {
  Instant until;
  msg::Refusal refusal = msg::Refusal::none;
  /// Why it is held off, or why it runs fewer items than it might.
  std::string why;

  /// A refusal stands until an item has run there.
  bool stands(Instant now) const { return refusal != msg::Refusal::none || until > now; }
  bool cannot_run() const {
    return refusal == msg::Refusal::unusable || refusal == msg::Refusal::unsupported;
  }

  MESH_STATE(until, refusal, why)
};

struct OpenJob {
  JobId id = JobId::none;
  Rank rank;
  Bytes spec;
  std::uint32_t revision = 0;
  std::vector<msg::Variant> programs;
  Demand demand;
  std::uint64_t max_running = 0;
  std::uint64_t deadline_ms = 0;
  bool has_image = false;
  std::optional<Instant> deadline;
  std::uint32_t opening = 0;

  /// From before this term: members may hold its items without the leader knowing yet.
  bool inherited = false;
  /// Retried while items were still being stopped. None may start beside its old self.
  bool awaits_stops = false;
  /// Ended, and here only until its loans have gone.
  bool over = false;

  Backlog backlog;
  std::set<LeaseId> loans;
  std::map<Lane, Stake> stakes;
  /// One under a lane without cards holds for its variant on any.
  std::map<Lane, Bar> bars;
  std::uint64_t charged = 0;
  /// These three are over the eligible lanes, as of the last pass over all members.
  std::uint64_t eligible = 0;
  double best_rate = 0;
  double total_rate = 0;

  RateWindow recent;
  /// Of each member that has had a part in it.
  std::map<MemberId, RateWindow> member_rates;
  std::uint64_t stolen = 0;

  /// An empty one for a lane that has had no part in it.
  const Stake& stake(const Lane& lane) const;
  const Bar& bar(const Lane& lane, Instant now) const;
  bool is_kernel(const Lane& lane) const { return mesh::is_kernel(programs, lane.variant); }

  MESH_STATE(id, rank, spec, revision, programs, demand, max_running, deadline_ms, has_image,
             deadline, opening, inherited, awaits_stops, over, backlog, loans, stakes, bars,
             charged, eligible, best_rate, total_rate, recent, member_rates, stolen)
};

struct Holder {
  msg::MemberView view;
  /// Its executor's session once it has answered the roll call, and 0 until then.
  std::uint64_t session = 0;
  std::uint64_t roll = 0;
  std::set<LeaseId> loans;
  /// The loan whose tail it is waiting for, and the lane that will get it.
  LeaseId stealing = LeaseId::none;
  Lane stealing_for;
  /// What its workers hold of its cards, which can outlast their leases. It says so at each tick.
  CardShares in_use;
  Instant in_use_until;

  const msg::MemberRecord& record() const { return view.record.front(); }
  const msg::Host& host() const { return record().host.front(); }
  /// Whether its host's owner is using it.
  bool busy() const { return !view.load.empty() && view.load.front().busy; }
  bool evicts_for_owner() const {
    return busy() && view.load.front().when_busy == msg::WhenBusy::evict;
  }

  MESH_STATE(view, session, roll, loans, stealing, stealing_for, in_use, in_use_until)
};

class Board {
 public:
  Term term = Term::none;
  std::map<MemberId, Holder> holders;
  std::map<JobId, OpenJob> jobs;
  std::map<LeaseId, Loan> loans;
  /// The jobs that are not over, and those among them that have a build for GPUs.
  std::set<Rank> order;
  std::set<Rank> kernel_order;
  Ledger ledger;
  /// Whether every member has answered this term's roll call, or is lost.
  bool roll_complete = false;
  /// Whether the scheduler has said what services need.
  bool knows_reservations = false;

  OpenJob& job_of(const Loan& loan) { return jobs.at(loan.state.job); }

  /// Evaluates a job's --select, unless another job has the same.
  void select_for(const OpenJob& job);
  /// After any member or load has changed: evaluates each expression once for each member.
  void select_again();
  bool selected(const OpenJob& job, MemberId member) const;
  /// The ids and names of the members, by which an expression speaks of peers.
  msg::FleetView peers() const;

  /// Whether the filters and --select pass the member, it has answered the roll call, and is not
  /// left to its owner.
  bool admits(const OpenJob& job, const Holder& holder) const;
  /// Whether the lane is not held off, and its cards are known not to be withheld.
  bool is_open(const OpenJob& job, const Lane& lane, Instant now) const;
  bool eligible(const OpenJob& job, const Lane& lane, Instant now) const {
    return admits(job, holders.at(lane.member)) && is_open(job, lane, now);
  }
  bool is_withheld(const Lane& lane) const;
  Resources slot_of(const OpenJob& job, const Lane& lane) const;
  /// How many of the job's items the lane could be running, with those that it has. A build for
  /// GPUs has one slot, which is its card.
  std::uint64_t slots_for(const OpenJob& job, const Lane& lane) const;
  /// Whether the lane gets no items beyond those that it can start at once: the member's owner
  /// wants it, or services wait for what the job holds there.
  bool gives_way(const OpenJob& job, const Lane& lane) const;
  Score score_of(const OpenJob& job, const Lane& lane) const;
  bool may_lend(const OpenJob& job) const;

  void lend(OpenJob& job, const Lane& lane, Lot lot, Context& context);
  void adopt(MemberId member, const msg::LeaseState& state, RangeSet items, Context& context);
  /// Asks the holder for the tail of a loan, and to stop some items.
  void cut(Loan& loan, std::uint64_t count, const RangeSet& stop, Context& context) const;
  /// Brings the ledger up to date after a loan's `left` has changed.
  void recharge(const Loan& loan);
  /// Forgets a loan, and its job too if that was only waiting for it.
  void remove(LeaseId lease);

  MESH_STATE(term, holders, jobs, loans, order, kernel_order, ledger, roll_complete,
             knows_reservations, selected_, last_serial_)

 private:
  void open(Loan loan, msg::LeaseStart start, Context& context);
  void evaluate(const std::vector<std::string>& expressions);

  /// The members that each expression selects.
  std::map<std::string, std::set<MemberId>> selected_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace mesh
