// Counts the rare paths of a program's recovery that a run has reached.
#pragma once

#include <map>
#include <set>
#include <string>

#include "checkers/probes.hpp"
#include "schema/gang_book.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class ReplayProbes final : public Observer {
 public:
  explicit ReplayProbes(World& world);

  void on_step(const Step& step) override;
  void count(ProbeCounts& probes) const { probes.insert(counts_.begin(), counts_.end()); }

 private:
  /// The actor of a rank that replays.
  struct ProbedRank {
    JobId job = JobId::none;
    msg::RankRecord ordered;
    /// Its process has been told to save and go no further.
    bool stays = false;
  };

  void watch_orders(ProbedRank& rank, const msg::RankRecord& next);
  void watch_start(const ProbedRank& rank);
  bool is_gone(MemberId member) const;
  void reach(std::string_view probe, bool reached) { counts_.at(probe) += reached ? 1 : 0; }

  World& world_;
  std::map<Address, ProbedRank> ranks_;
  /// The checkpoints that ranks made in order to move.
  std::set<std::string> farewells_;
  /// By job: the logs that were given in place of one whose logger had gone.
  std::set<std::pair<JobId, std::uint64_t>> refills_;
  ProbeCounts counts_;
};

}  // namespace mesh::sim
