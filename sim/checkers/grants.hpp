// Checks that a leader gives out no item, CPU or card twice, and that all comes back in the end.
#pragma once

#include <map>

#include "jobs/board.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class Grants final : public Observer {
 public:
  explicit Grants(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;
  void on_crash(const Host& host) override { occupied_.erase(host.id()); }

  /// Whether no executor, and not the newest leader, still holds or owes anything.
  bool all_returned() const;

 private:
  void check_lent(const Board& board, const msg::Grant& grant, MemberId holder);
  void check_items(const Board& board, const OpenJob& job);
  void check_cards(const Board& board, const msg::Grant& grant, MemberId holder);

  World& world_;
  Term newest_ = Term::none;
  bool leader_is_clear_ = true;
  std::map<MemberId, bool> occupied_;
  /// How many grants of each job there have been since its items were checked.
  std::map<JobId, std::size_t> unchecked_;
};

}  // namespace mesh::sim
