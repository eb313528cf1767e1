// No rank mixes incarnations or launches: it drops each packet that is from or for an earlier one,
// and keeps nothing that it has not taken of an incarnation that has been replaced.
#pragma once

#include <map>

#include "checkers/probes.hpp"
#include "schema/replay.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class GangRoutes final : public Observer {
 public:
  explicit GangRoutes(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;
  void count(ProbeCounts& probes) const;

 private:
  /// What has reached one rank's actor.
  struct Reached {
    JobId job = JobId::none;
    std::uint32_t rank = 0;
    std::uint32_t launch = 0;
    std::uint64_t incarnation = 0;
    /// By rank: the latest incarnation that any orders have named.
    std::map<std::uint32_t, std::uint64_t> peers;
    /// By the sender's incarnation and the sort of lane: the furthest byte for this life.
    std::map<std::pair<std::uint64_t, bool>, std::uint64_t> ends;
  };

  void on_packet(Reached& seat, const msg::RankPacket& packet, const Step& step);
  void fail(const Reached& seat, std::string_view what);

  World& world_;
  std::map<Address, Reached> seats_;
  std::uint64_t stale_packets_ = 0;
  std::uint64_t repeated_packets_ = 0;
};

}  // namespace mesh::sim
