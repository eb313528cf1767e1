// Keeps every life of every rank, and checks what they start from and that they fit together.
#pragma once

#include <map>

#include "checkers/gang_orphans.hpp"
#include "checkers/gang_routes.hpp"
#include "checkers/probes.hpp"
#include "checkers/replay_probes.hpp"
#include "schema/gang_book.hpp"
#include "world/gang_process.hpp"

namespace mesh::sim {

class GangLives final : public Observer {
 public:
  explicit GangLives(World& world);

  void on_step(const Step& step) override;

  /// For a gang that is done, by the incarnations that its results name. No rank may have received
  /// anything that its peers' last lives did not send: such a rank would be an orphan.
  void check_ending(JobId job, const std::vector<std::uint64_t>& incarnations);
  const RankPast& life(JobId job, std::uint64_t incarnation) const;
  /// The latest that any replica has applied.
  const msg::GangRecord& record(JobId job) { return gangs_[job].record; }

  void count(ProbeCounts& probes) const {
    probes.insert(counts_.begin(), counts_.end());
    routes_.count(probes);
    replay_probes_.count(probes);
  }

 private:
  struct Lives {
    /// By incarnation.
    std::map<std::uint64_t, RankPast> pasts;
    msg::GangRecord record;
    /// The launches that ended for want of a checkpoint or a log.
    std::set<std::uint64_t> lapsed;
  };

  void check_start(const Lives& gang, const RankPast& past);
  void check_folder(const Lives& gang, const RankPast& past);
  void take_record(const msg::GangRecord& record);
  void expect(bool holds, const RankPast& past, std::string_view what);
  void reach(std::string_view probe, bool reached) { counts_.at(probe) += reached ? 1 : 0; }

  World& world_;
  GangOrphans orphans_{world_};
  GangRoutes routes_{world_};
  ReplayProbes replay_probes_{world_};
  std::map<JobId, Lives> gangs_;
  ProbeCounts counts_;
};

}  // namespace mesh::sim
