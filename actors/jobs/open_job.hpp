// The leader's record of one job, and of its leases.
//
// Every open item of a job is in exactly one place: its backlog, or one loan's `unsettled`.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "jobs/backlog.hpp"
#include "jobs/lane.hpp"
#include "jobs/lineup.hpp"
#include "jobs/pace.hpp"
#include "jobs/waiting_sums.hpp"
#include "schema/job_book.hpp"

namespace mesh {

/// The leader's side of a lease.
struct Loan {
  MemberId holder = MemberId::none;
  std::uint32_t variant = 0;
  CardSet cards = 0;
  /// Of the spec that it was lent with.
  std::uint32_t revision = 0;
  /// Alike in the loans that would be lost together, and larger in later ones.
  std::uint64_t episode = 0;
  RangeSet unsettled;
  /// What the holder last said; until it has spoken, what it was offered.
  msg::LeaseState state;
  bool heard = false;
  /// Lent to a busy member, and so not recalled for that reason.
  bool minimal = false;
  /// Lent in the gap that this job's reservation left.
  JobId backfill_for = JobId::none;
  /// It has items that have not started, and so might be stolen from.
  bool has_spare = false;
  /// How much of its `done` and its busy time has gone into the holder's pace.
  std::uint64_t learned_done = 0;
  Duration learned_busy{};
  /// Its lease actor has gone, and its items return when the loss is committed.
  std::optional<msg::ItemsLost> loss;

  /// The last cut that was asked for, and who is waiting for its tail.
  msg::Cut cut;
  MemberId thief = MemberId::none;
  /// A steal has found nothing to take, and no other is tried until then.
  Instant barren_until;

  /// For the timeline: when this leader lent or adopted it, with how many items and from whom they
  /// were stolen, how many have results, and whether a thief has had its tail.
  Instant opened;
  std::uint64_t items = 0;
  MemberId victim = MemberId::none;
  std::uint64_t settled = 0;
  bool robbed = false;

  LeaseId id() const { return state.lease; }
  Lane lane() const { return {holder, variant, cards}; }
  Duration busy() const { return Duration{static_cast<std::int64_t>(state.busy_ns)}; }
  bool cutting() const { return cut.serial > state.cut; }
  /// Whether all that has not started has been asked back.
  bool recalled() const { return cut.count == UINT64_MAX; }
  /// These two are for a gang's: whether it holds its rank's slot, and has been asked for it back.
  bool is_seat() const { return state.left > 0 && !unsettled.empty(); }
  bool is_leaving() const { return !cut.stop.empty(); }

  MESH_STATE(holder, variant, cards, revision, episode, unsettled, state, heard, minimal,
             backfill_for, has_spare, learned_done, learned_busy, loss, cut, thief, barren_until,
             opened, items, victim, settled, robbed)
};

/// One lane's part in one job.
struct Stake {
  /// Its loans that still run or wait, oldest first.
  std::set<LeaseId> working;
  /// What one slot is charged: on its member, in the counts, and to its sharer. Items that
  /// run stay with the tenant and the needs that they began with.
  Tenant tenant;
  Resources slot;
  std::vector<msg::Amount> resources;
  Draws draws;
  Shares::Id sharer = 0;
  std::uint64_t cost = 0;
  /// The newest grant, and how much of it the items that it holds can use.
  std::uint64_t slots = 0;
  std::uint64_t charged = 0;
  /// When it was last known to run something, or was first given something to run.
  Instant last_active;
  Pace pace;
  RateWindow recent;

  /// Items a second over its slots, or 0 while that is not known.
  double rate() const { return pace.slot_rate().value_or(0) * static_cast<double>(slots); }

  /// How long an item takes, once any has finished.
  std::optional<Duration> item_length() const;

  MESH_STATE(working, tenant, slot, resources, draws, sharer, cost, slots, charged, last_active,
             pace, recent)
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
  LineId line = 0;
  Shares::Id sharer = 0;
  Place place;
  Listing listing = Listing::none;
  Bytes spec;
  std::uint32_t revision = 0;
  std::vector<msg::Variant> programs;
  Demand demand;
  std::uint64_t max_running = 0;
  std::uint64_t deadline_ms = 0;
  std::uint64_t opened_ms = 0;
  bool has_image = false;
  bool endless = false;
  /// Not 0 for a gang.
  std::uint32_t ranks = 0;
  std::optional<Instant> deadline;
  std::uint32_t opening = 0;

  /// From before this term: members may hold its items without the leader knowing yet.
  bool inherited = false;
  /// Retried while items were still being stopped. None may start beside its old self.
  bool awaits_stops = false;
  bool held = false;
  /// Ended, and here only until its loans have gone.
  bool over = false;

  Backlog backlog;
  /// What the board's sums hold of it.
  WaitingPart summed;
  std::set<LeaseId> loans;
  std::map<Lane, Stake> stakes;
  /// One under a lane without cards holds for its variant on any.
  std::map<Lane, Bar> bars;
  std::uint64_t charged = 0;
  std::uint64_t spare_loans = 0;
  /// Nobody looks for a lease to steal from until then.
  Instant barren_until;
  /// The mean of `charged` lately. Only kept in a fair queue.
  double recent_slots = 0;

  /// The ids of the members that it keeps, and since when it has wanted more than it has got.
  RangeSet kept;
  std::optional<Instant> wanting_since;

  /// These three are over the eligible lanes, as of `surveyed`.
  Instant surveyed;
  std::uint64_t eligible = 0;
  double best_rate = 0;
  double total_rate = 0;

  RateWindow recent;
  /// Of each member that has had a part in it.
  std::map<MemberId, RateWindow> member_rates;
  std::uint64_t stolen = 0;
  std::uint64_t preempted = 0;

  /// An empty one for a lane that has had no part in it.
  const Stake& stake(const Lane& lane) const;
  const Bar& bar(const Lane& lane, Instant now) const;
  /// How many more slots its cap allows.
  std::uint64_t below_cap() const;
  bool over_cap() const { return max_running != 0 && charged > max_running; }
  bool is_kernel(const Lane& lane) const { return mesh::is_kernel(programs, lane.variant); }

  MESH_STATE(id, line, sharer, place, listing, spec, revision, programs, demand, max_running,
             deadline_ms, opened_ms, has_image, endless, ranks, deadline, opening, inherited,
             awaits_stops, held, over, backlog, summed, loans, stakes, bars, charged, spare_loans,
             barren_until, recent_slots, kept, wanting_since, surveyed, eligible, best_rate,
             total_rate, recent, member_rates, stolen, preempted)
};

}  // namespace mesh
