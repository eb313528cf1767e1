// What the leader knows of jobs, members and leases, and the few ways in which that changes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/actor.hpp"
#include "jobs/open_gang.hpp"
#include "jobs/open_job.hpp"
#include "jobs/sidelines.hpp"
#include "jobs/spec.hpp"

namespace mesh {

struct Holder {
  msg::MemberView view;
  /// Its executor's session once it has answered the roll call, and 0 until then.
  std::uint64_t session = 0;
  std::uint64_t roll = 0;
  /// In ascending order.
  std::vector<LeaseId> loans;
  /// Those of them that have no item left, and wait for a commit.
  std::set<LeaseId> spent;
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
  /// Whether it has answered the roll call, and is not left to its owner.
  bool takes_work() const { return session != 0 && !evicts_for_owner(); }

  MESH_STATE(view, session, roll, loans, spent, stealing, stealing_for, in_use, in_use_until)
};

/// What a waiting job keeps of a member, as it comes free.
struct Claim {
  /// Who keeps its CPUs and memory, if anybody does.
  JobId host = JobId::none;
  CardSet cards = 0;
  JobId cards_for = JobId::none;
  /// Later jobs may use what is free until then, and `spare` for any time.
  Instant until;
  Resources spare;

  bool meets(const OpenJob& job, const Lane& lane) const {
    return (host != JobId::none && !job.is_kernel(lane)) || (cards & lane.cards) != 0;
  }

  MESH_STATE(host, cards, cards_for, until, spare)
};

/// One slot's worth of a count, kept from later jobs.
struct CountClaim {
  Shares::Id sharer = 0;
  Place place;
  std::uint64_t amount = 0;
  /// Some job, this or a later one, has no room in it.
  bool awaited = false;

  MESH_STATE(sharer, place, amount, awaited)
};

/// The terms of a new lease.
struct Offer {
  Lot lot;
  std::uint64_t slots = 0;
  JobId backfill_for = JobId::none;
  /// Whom the items were stolen from.
  MemberId victim = MemberId::none;
};

/// How the items that a cut stops are told. By default, as their job says.
struct Notice {
  std::int32_t signal = 0;
  std::int64_t grace_ms = -1;
};

class Board {
 public:
  Term term = Term::none;
  msg::Policy policy;
  IndexedMap<MemberId, Holder> holders;
  ArrivalMap<JobId, OpenJob> jobs;
  ArrivalMap<LeaseId, Loan> loans;
  Lineup lineup;
  WaitingSums waiting_sums;
  Ledger ledger;
  /// Of jobs and services together.
  Quotas quotas;
  Shares shares;
  Sidelines sidelines;
  /// Whether every member has answered this term's roll call, or is lost.
  bool roll_complete = false;
  /// Whether the scheduler has said what services need.
  bool knows_reservations = false;

  ArrivalMap<MemberId, Claim> claims;
  ArrivalMap<Count, CountClaim> count_claims;
  /// The jobs whose claims on counts stand.
  std::set<JobId> claimants;
  /// The listed jobs that hold slots, and so would go on taking leases.
  std::set<JobId> renewing;
  /// How many listed jobs have a build for GPUs.
  std::uint64_t kernel_jobs = 0;
  /// Something that a job waits for has come, and a pass over one member would not serve it.
  bool whole_pass_due = false;
  /// The lines of which the advisor has yet to hear.
  std::set<LineId> line_news;

  std::map<JobId, OpenGang> gangs;
  /// The gangs that go ahead of all other jobs, to replace or to move a rank.
  std::set<JobId> mending;
  /// The gangs whose seats or whose job may have changed since their review.
  std::set<JobId> gang_news;
  std::map<MemberId, msg::MemberLosses> losses;

  OpenJob& job_of(const Loan& loan) { return jobs.at(loan.state.job); }
  const Line& line_of(const OpenJob& job) const { return lineup.lines.at(job.line); }
  /// Of the losses that came with the election. Those of this term's loans are larger.
  std::uint64_t first_episode() const;
  /// In this term.
  std::uint64_t leases_granted() const { return last_serial_; }

  // The order of jobs, in enrolment.cpp.

  /// Puts a new job in the line of its spec, or moves one there. Says whether the line is another.
  bool enrol(OpenJob& job, const msg::JobSpec& spec);
  /// After anything that bears on whether the job could use a slot.
  void relist(OpenJob& job);
  /// For a job that is over and has no loans.
  void forget(OpenJob& job);
  void set_policy(msg::Policy changed);
  /// Lets the jobs of a fair queue that have had less lately go first.
  void take_turns(Duration passed);
  bool precedes(const OpenJob& job, const OpenJob& other) const;
  /// The same, as if no gang were being mended.
  bool stands_before(Shares::Id sharer, const Place& place, const OpenJob& other) const;
  /// Whether it could use a slot, and stands behind no other in its line.
  bool is_head(const OpenJob& job) const {
    return job.listing == Listing::alone || lineup.is_first(job.line, job.place);
  }

  // Where a job may run, and how much of it, in admittance.cpp.

  /// After any member has changed, or with `only_loads` its load.
  void reconsider(bool only_loads);
  bool selected(const OpenJob& job, MemberId member) const;
  /// The ids and names of the members, by which an expression speaks of peers.
  msg::FleetView peers() const;
  /// Why the policy or a plugin keeps the job off the member, or nothing.
  std::string why_refused(const OpenJob& job, const Holder& holder) const;
  /// Whether the filters, --select and the policy pass the member.
  bool suits(const OpenJob& job, const Holder& holder) const;
  /// The same, from its line's `admitted` if that is up to date.
  bool admits(const OpenJob& job, const Holder& holder) const;
  /// Brings its line's `admitted` up to date. Says whether that took a look at each member.
  bool refresh_admitted(const OpenJob& job);
  /// Whether the lane is not held off, and its cards are known not to be withheld.
  bool is_open(const OpenJob& job, const Lane& lane, Instant now) const;
  bool eligible(const OpenJob& job, const Lane& lane, Instant now) const;
  bool is_withheld(const Lane& lane) const;
  Resources slot_of(const OpenJob& job, const Lane& lane) const;
  Draws draws_for(const OpenJob& job, const Lane& lane) const;
  /// The claim of an earlier job on the count, or null.
  const CountClaim* claim_before(const OpenJob& job, const Count& count) const;
  /// How many more slots fit, beside what earlier jobs keep.
  std::uint64_t room_in(const OpenJob& job, const Draw& draw) const;
  std::uint64_t room_in(const OpenJob& job, const Draws& draws) const;
  /// Whether the lane still runs items with needs, or in a queue or project, that the job has left.
  bool is_outdated(const OpenJob& job, const Lane& lane) const;
  /// How many of the job's items the lane could be running, with those that it has. A build for
  /// GPUs has one slot, which is its card.
  std::uint64_t slots_for(const OpenJob& job, const Lane& lane) const;
  /// Whether the lane holds some of a count that is over its bound, or that an earlier job awaits.
  bool owes_count(const OpenJob& job, const Lane& lane) const;
  /// Whether the lane gets no items beyond those that it can start at once: somebody else wants
  /// what it holds, or the job should have less.
  bool gives_way(const OpenJob& job, const Lane& lane) const;
  Score score_of(const OpenJob& job, const Lane& lane) const;
  /// Whether no member can still come up with a lease of it from an earlier term.
  bool knows_holders(const OpenJob& job) const { return roll_complete || !job.inherited; }
  bool may_lend(const OpenJob& job) const;

  // Gangs, in gang_standing.cpp.

  Muster muster(const OpenJob& job) const;
  /// Asks for a seat back, and for all the others unless the gang replays.
  void unseat(Loan& loan, Context& context, const Notice& notice = {});
  void disband(OpenJob& job, Context& context, const Notice& notice = {});
  /// After any change to a gang, and at each tick.
  void review(OpenJob& job, Context& context);
  std::uint64_t losses_of(MemberId member) const;

  // Members on which work fails quickly, in sidelining.cpp.

  /// Null also if no member in good standing could run the job in its place.
  const Sideline* sideline_on(const OpenJob& job, MemberId member, Instant now) const;
  /// Whether it has one, and is not on trial.
  bool is_resting(const OpenJob& job, MemberId member, Instant now) const;

  // Loans and their charges, in board.cpp.

  void lend(OpenJob& job, const Lane& lane, Offer offer, Context& context);
  void adopt(MemberId member, const msg::LeaseState& state, RangeSet items, Context& context);
  /// Asks the holder for the tail of a loan, and to stop some items.
  void cut(Loan& loan, std::uint64_t count, const RangeSet& stop, Context& context,
           const Notice& notice = {}) const;
  /// Asks for all of a loan that has not started, unless that has been done.
  void recall(Loan& loan, Context& context) const;
  /// Brings the charges up to date after a loan's `left` has changed.
  void recharge(Loan& loan);
  /// Charges a stake anew, after a change of the policy or of its member.
  void rebook(OpenJob& job, const Lane& lane);
  /// A hint, before news of the loan is taken in: that touches much which has not been for long.
  void prefetch_around(const Loan& loan) const;
  /// Forgets a loan, and its job too if that was only waiting for it.
  void remove(LeaseId lease);

  MESH_STATE(term, policy, holders, jobs, loans, lineup, waiting_sums, ledger, quotas, shares,
             sidelines, roll_complete, knows_reservations, claims, count_claims, claimants,
             renewing, kernel_jobs, whole_pass_due, line_news, gangs, mending, gang_news, losses,
             turning_, epoch_, members_epoch_, last_serial_)

 private:
  void open(Loan loan, msg::LeaseStart start, Context& context);
  /// Works out what one slot of the stake is charged.
  void price(const OpenJob& job, const Lane& lane, Stake& stake);
  /// Moves the stake's charge in the counts and the shares.
  void count(const Stake& stake, std::uint64_t from, std::uint64_t to);
  bool precedes(Shares::Id sharer, const Place& place, const OpenJob& other) const;
  void set_listing(OpenJob& job, Listing listing);
  bool is_current(const OpenJob& job) const;
  /// The members that pass the line's filters, and those that the policy lets it use.
  const RangeSet& fitting_members(const Line& line, const Demand& demand);
  const RangeSet& allowed_members(const Tenant& tenant);
  void leave_line(OpenJob& job);
  void apply_policy(LineId id, const Demand& demand);

  /// The jobs whose `recent_slots` is not 0, or soon will not be.
  std::set<JobId> turning_;
  /// It grows at each change that may bear on who is admitted. The other is its value at the
  /// latest that was not of loads alone.
  std::uint64_t epoch_ = 1;
  std::uint64_t members_epoch_ = 1;
  /// The members that each expression selects, for those that have been asked since a change.
  mutable std::map<std::string, std::set<MemberId>> selected_;
  /// Likewise, for lines to share: by the request without its tenant, and by user and queue.
  std::map<std::string, RangeSet> fitting_;
  std::map<std::pair<std::string, std::string>, RangeSet> allowed_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace mesh
