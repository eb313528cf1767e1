// The leader's actor for one gang. It commits each plan, and gives the ranks their orders.
//
// Orders follow from the committed record alone, so the actor of the next term gives the same.
#pragma once

#include <optional>
#include <vector>

#include "base/actor.hpp"
#include "fleet/serials.hpp"
#include "gangs/gang_recovery.hpp"
#include "gangs/gang_sight.hpp"
#include "gangs/gang_streams.hpp"
#include "schema/fleet.hpp"
#include "schema/gang_seats.hpp"

namespace mesh {

class Gang final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(sight_, record_, over_, losses_told_, streams_, told_, serials_, asked_, last_tag_,
             refused_, plan_due_, orders_due_, step_set_, tick_set_, recovery_)

 private:
  void on(const msg::GangSeats& seats, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(msg::RankCheckin checkin, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on_answer(const Payload& answer, Context& context);

  void step(Context& context);
  void tell_inherited_losses(Context& context);
  void ask(Payload request, Context& context);
  void give_orders(Context& context);
  void tell(std::uint32_t rank, Context& context);
  bool has_its_orders(std::uint32_t rank) const;
  void set_timers(Context& context);

  GangSight sight_;
  /// Nothing until it has been read.
  std::optional<msg::GangRecord> record_;
  bool over_ = false;
  bool losses_told_ = false;
  GangStreams streams_;
  /// By rank: the last orders for its present seat. Their serial is 0 if there were none.
  std::vector<msg::GangOrders> told_;
  /// Ranks take only later orders, also from an actor that has started again in the same term.
  Serials serials_;
  GangRecovery recovery_;

  /// The replica has yet to answer the request with `last_tag_`.
  bool asked_ = false;
  std::uint64_t last_tag_ = 0;
  /// The last request was in vain, and the next waits for a tick or for news of the job.
  bool refused_ = false;

  bool plan_due_ = false;
  bool orders_due_ = false;
  bool step_set_ = false;
  bool tick_set_ = false;
};

}  // namespace mesh
