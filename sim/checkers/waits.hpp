// Checks that the reason of each waiting job is true, and that none waits beside room that is its.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "checkers/charges.hpp"

namespace mesh::sim {

class Waits final : public Observer {
 public:
  /// `charges` must see each step first.
  Waits(World& world, Charges& charges) : world_(world), charges_(charges) { world.watch(*this); }

  void on_step(const Step& step) override;

 private:
  void check_reason(const Board& board, const OpenJob& job, const std::string& reason);
  void check_limits(const Board& board, const OpenJob& job, const std::string& reason);
  void look_for_idle_room(const Board& board, Instant now);

  World& world_;
  Charges& charges_;
  std::map<Term, Instant> looked_;
  /// Since when each job could have been lent to a member, and through how many passes.
  std::map<std::tuple<Term, JobId, MemberId>, std::pair<Instant, std::uint64_t>> idle_since_;
};

}  // namespace mesh::sim
