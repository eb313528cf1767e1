// One pass of the leader over its jobs: who is lent what, who steals, and what is kept or recalled.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "jobs/board.hpp"
#include "jobs/eviction.hpp"
#include "jobs/seat_plan.hpp"
#include "jobs/steal.hpp"
#include "jobs/turns.hpp"

namespace mesh {

/// How far a pass has come. A long one takes several steps.
struct Round {
  /// Those that it serves, unless it serves all.
  bool whole_fleet = false;
  std::set<MemberId> members;
  /// Of each sharer, the last job that has been served.
  std::map<Shares::Id, Place> served;
  /// The jobs yet to be served that hold slots on those members, and would renew them.
  std::set<JobId> renewing;
  /// How many more waiting jobs may be tried in gaps, and the work of its steps so far.
  std::uint32_t backfill_tries = 0;
  std::uint64_t work = 0;
  /// The gangs that go ahead of all jobs have been served.
  bool mended = false;

  MESH_STATE(whole_fleet, members, served, renewing, backfill_tries, work, mended)
};

Round begin_round(Board& board, std::set<MemberId> members);
Round begin_whole_round(Board& board);

class LendingPass {
 public:
  LendingPass(Board& board, Round& round, Context& context);

  /// Does one step's work. Says whether the round is over.
  bool run();
  std::uint64_t work() const { return work_; }

 private:
  /// A lane that a job might keep.
  struct Prospect {
    Lane lane;
    Outlook outlook;
  };

  // The order, in pass.cpp.
  std::optional<Place> next_of(Shares::Id sharer) const;
  bool is_over() const;
  bool is_tired() const;
  /// Says whether the job has been served, and is not to be visited again.
  bool visit(OpenJob& job);
  void survey(OpenJob& job);
  void add_eligible(const OpenJob& job, MemberId member, std::vector<Lane>& lanes);
  const Claim& claim_on(MemberId member) const;
  /// Takes a member out of `free_` or `gaps_` for as long as its room or its claim changes.
  void unfile(MemberId member);
  void file(MemberId member);

  // Lending and stealing, in lending.cpp.
  std::vector<Lane> hungry_lanes(const OpenJob& job, std::uint64_t most);
  std::vector<Lane> best_first(const OpenJob& job, const std::vector<Lane>& lanes) const;
  /// Says whether it gave all that there was room for.
  bool fill(OpenJob& job, std::uint64_t ration);
  void renew(OpenJob& job);
  void backfill(OpenJob& job);
  void steal(OpenJob& job);
  void steal(OpenJob& job, const Lane& thief);
  std::optional<Steal> find_steal(OpenJob& job, const Lane& thief, std::uint64_t slots);
  std::uint64_t free_slots(const OpenJob& job, const Lane& lane) const;
  bool lacks_next_lease(const OpenJob& job, const Lane& lane) const;
  void lend(OpenJob& job, const Lane& lane, std::uint64_t slots, std::uint64_t most_items,
            JobId backfill_for = JobId::none);

  // Keeping room, in reserving.cpp.
  std::uint64_t slots_wanted(const OpenJob& job) const;
  std::uint64_t due_slots(const OpenJob& job);
  void reserve(OpenJob& job);
  void keep_members(OpenJob& job, std::uint64_t wanted);
  void add_prospects(OpenJob& job, MemberId member, std::uint64_t wanted,
                     std::vector<Prospect>& prospects);
  const std::vector<MemberId>& contested(const OpenJob& job);
  bool is_in_doubt(OpenJob& job, const Lane& lane);
  bool has_taker(OpenJob& job);
  void keep(OpenJob& job, const Prospect& prospect, bool with_cpus);
  void claim(const OpenJob& job, const Lane& lane, bool host, const Outlook& outlook);
  void claim(const OpenJob& job, const Draws& draws);

  // Preemption, in preempting.cpp.
  /// Returns for how many slots room is being made.
  std::uint64_t preempt(OpenJob& job, std::uint64_t wanted);
  std::vector<Lane> lanes_to_clear(OpenJob& job, std::uint64_t wanted);
  Eviction plan_on(const OpenJob& job, const Lane& lane, std::uint64_t slots);
  void preempt_for_counts(OpenJob& job);
  bool could_place(const OpenJob& job);
  /// Whether an item that queues behind another in the lane would do better to preempt.
  bool may_preempt_instead(const OpenJob& job, const Lane& lane) const;
  void evict(const std::vector<Occupant>& victims);
  const std::vector<MemberId>& preemptible(const OpenJob& job);

  // Gangs, in gang_lending.cpp.
  void mend_gangs();
  void serve_gang(OpenJob& job);
  void check_doubts(OpenJob& job);
  /// Says whether it lent the ranks that wait.
  bool seat_ranks(OpenJob& job, Venues venues);
  void keep_for_now(OpenJob& job, OpenGang& gang);

  // Room for gangs, in gang_reserving.cpp.
  void make_room(OpenJob& job, Venues venues, std::uint64_t lacking);
  /// Says whether room is being made for all.
  bool preempt_for_gang(OpenJob& job, SeatPlan plan, const Venues& venues, std::uint64_t wanted,
                        std::vector<Occupant> occupants);
  void keep_berths(OpenJob& job, const SeatPlan& plan, const std::vector<Occupant>& awaited,
                   bool lends_spare = true);
  void keep_again(OpenJob& job, const Venues& venues, const std::vector<Lane>& before);

  Board& board_;
  Round& round_;
  Context& context_;
  Turns turns_{board_.shares};
  /// The members that have a free CPU: those that nobody keeps, and those that somebody does.
  Ledger::Roomy free_;
  std::set<MemberId> gaps_;
  /// Worked out when they are first needed. The second is by the preempting queue.
  std::optional<std::vector<MemberId>> contested_;
  std::map<std::string, std::vector<MemberId>> preemptible_;
  /// What the slots that are being cleared will draw.
  Quotas promised_;
  std::uint64_t work_ = 0;
};

}  // namespace mesh
