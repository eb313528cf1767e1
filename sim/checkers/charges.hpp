// Checks that a leader lends within every limit, keeps true counts, and preempts only whom it may.
#pragma once

#include <map>
#include <utility>

#include "checkers/item_runs.hpp"
#include "checkers/probes.hpp"
#include "checkers/tallies.hpp"
#include "jobs/board.hpp"

namespace mesh::sim {

/// What one leader has lent, as its grants and its holders' words show it.
struct Lent {
  /// The committed specs, with their revisions.
  std::map<JobId, msg::JobSpec> specs;
  /// The slots of each lane's newest lease, and the spec that its oldest running one came with.
  std::map<std::pair<JobId, Lane>, std::pair<std::uint64_t, msg::JobSpec>> grants;
  std::map<JobId, std::uint64_t> preempted;
  /// What services take, and the members that they are leaving.
  std::vector<msg::ServiceCharge> services;
  std::vector<MemberId> sources;
  /// The slots that each lane can use, and their sums.
  std::map<std::pair<JobId, Lane>, std::uint64_t> in_use;
  Tallies tallies;
  /// The leader's own counts, when they were last held against those.
  std::map<Count, std::uint64_t> counts;
};

class Charges final : public Observer {
 public:
  Charges(World& world, ItemRuns& runs) : world_(world), runs_(runs) { world.watch(*this); }

  void on_step(const Step& step) override;
  void on_crash(const Host& /*host*/) override { is_calm_ = false; }
  void on_item_start(const ItemRun& run) override;
  void on_item_end(const ItemRun& run, Ending ending) override;

  /// As of the leader's latest step.
  const Lent& lent_by(Term term) { return leaders_[term]; }
  void count(ProbeCounts& probes) const;

 private:
  void follow(const Step& step, const Board& board, Lent& lent);
  void check_grant(const Board& board, const Lent& lent, const msg::Grant& grant, MemberId holder);
  void check_counts(const Board& board, const Tallies& tallies);
  void check_preemptions(const Step& step, const Board& board, Lent& lent);

  World& world_;
  ItemRuns& runs_;
  std::map<Term, Lent> leaders_;
  /// While nothing has been lost or changed, what really runs is within the limits too.
  bool is_calm_ = true;
  msg::Policy policy_;
  std::map<std::pair<JobId, MemberId>, std::uint64_t> running_;
  ProbeCounts counts_{{"a limit reached", 0},
                      {"a limit lowered below its use", 0},
                      {"an item preempted", 0},
                      {"a lease in a gap", 0},
                      {"a running job's needs changed", 0}};
};

/// Such a gang already waits for room, though the rank is not yet queued again.
bool is_losing_a_seat(const Board& board, const OpenJob& job);

}  // namespace mesh::sim
