// The part of a program's gang actor that has its ranks checkpoint one at a time, by period and by
// the size of their logs, and then seal what they have as a coordinated checkpoint.
//
// Nothing in it is committed, so the next leader's starts afresh.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/actor.hpp"
#include "gangs/gang_sight.hpp"

namespace mesh {

class CheckpointScheduler {
 public:
  static constexpr std::uint64_t timer = 30;

  /// Sets and clears `sight.seal`. Says whether any rank's orders have changed.
  bool advance(const msg::GangRecord& record, GangSight& sight, Context& context);
  void add_to(msg::GangOrders& orders, const GangSight& sight, std::uint32_t rank) const;

  MESH_STATE(launch_, serial_, calls_, queue_, called_, since_, next_round_, sealed_at_, alarm_)

 private:
  void start_launch(const msg::GangRecord& record, const GangSight& sight, Instant now);
  void enqueue(const msg::GangRecord& record, const GangSight& sight, Instant now);
  /// Until when the rank that was called, or the seal, is waited for.
  Instant patience_ends(const msg::GangRecord& record, const GangSight& sight) const;
  bool call_next(const msg::GangRecord& record, const GangSight& sight, Instant now);
  bool may_seal(const msg::GangRecord& record, const GangSight& sight) const;
  /// Larger than any of an earlier term, or of an actor that has failed in this one. Otherwise a
  /// rank could answer a new seal with an old one.
  std::uint64_t next_call(Term term, Instant now);

  std::uint32_t launch_ = 0;
  std::uint64_t serial_ = 0;
  /// By rank: its last call.
  std::vector<std::uint64_t> calls_;
  std::deque<std::uint32_t> queue_;
  std::optional<std::uint32_t> called_;
  Instant since_;
  Instant next_round_;
  /// How many checkpoints there had been when a seal was last tried.
  std::uint64_t sealed_at_ = 0;
  Instant alarm_ = Instant::max();
};

}  // namespace mesh
