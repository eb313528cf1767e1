// Counts the rare paths that a run has reached, so that a sweep can show it has tested them.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string_view>

#include "checkers/consensus.hpp"
#include "schema/leases.hpp"

namespace mesh::sim {

/// Every probe, also those that were never reached.
using ProbeCounts = std::map<std::string_view, std::uint64_t>;

class Probes final : public Observer {
 public:
  Probes(World& world, const Consensus& consensus);

  void on_step(const Step& step) override;

  const ProbeCounts& counts() const { return counts_; }

 private:
  void watch_replica(const Step& step);
  void watch_dispatcher(const Step& step);
  void watch_executor(const Step& step);
  void reach(std::string_view probe, bool reached = true);

  const Consensus& consensus_;
  ProbeCounts counts_;
  std::map<MemberId, Position> log_ends_;
  std::map<MemberId, Term> terms_;
  std::map<MemberId, msg::Reporter> confirmed_;
  std::set<std::uint64_t> answered_requests_;
  std::map<Asker, std::uint64_t> proposals_;
  Seats seats_;
};

}  // namespace mesh::sim
