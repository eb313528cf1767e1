// The leader's actor for services. It keeps the chart true to the service book, the fleet and the
// reconcilers, commits what each pass decides, and gives out orders and permits. It lives for one
// term.
#pragma once

#include <map>
#include <set>

#include "base/actor.hpp"
#include "schema/blobs.hpp"
#include "services/pass.hpp"

namespace mesh {

class Scheduler final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  const Chart& chart() const { return chart_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(chart_, started_, knows_services_, knows_fleet_, loads_, migrations_, endings_,
             deciding_, last_tag_, confirm_tag_, reserved_, sources_, reserve_tag_, stale_orders_,
             last_orders_, news_untold_, pass_due_, pass_set_, tick_set_, refused_, rebalance_at_,
             cursor_)

 private:
  // The book, the ledger and the passes, in scheduler.cpp.
  void on(const msg::SchedulerStart& start, Context& context);
  void on(const msg::ServiceNews& news, Context& context);
  void on(msg::PolicyNews news, Context& context);
  void on(const msg::JobGrants& grants, Context& context);
  void on(const msg::EndMove& ending, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(msg::DescribeServices question, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on_answer(bool done, Context& context);
  void note_change(const msg::ServiceRecord* before, const msg::ServiceRecord* after,
                   Context& context);
  void mark_neighbours(const msg::ServiceNews& news);
  void pass(Context& context);
  void follow_moves(Context& context);
  void note_overdrawn(const msg::JobGrants& grants);
  void tell_news(Context& context);
  void reserve(bool again, Context& context);
  std::vector<const msg::Instance*> ungranted() const;
  void propose(Decided decided, Context& context);
  void set_timers(Context& context);

  // Stored views, in stored_views.cpp.
  void on(const msg::BlobHere& copy, Context& context);
  void copy_checkpoints(Context& context);
  static void drop_checkpoint(const msg::ServiceRecord& service, Context& context);

  // Members, in stations.cpp.
  void on(msg::FleetView fleet, Context& context);
  void on(msg::Loads loads, Context& context);
  void on(msg::Checkin checkin, Context& context);
  Station& station(MemberId member);
  void remember(MemberId member, const msg::InstanceReport& report, Instant now);
  void send_orders(Context& context);
  void tick_stations(Context& context);
  void confirm_lead(Context& context);
  void grant_permits(bool confirmed, Context& context);

  Chart chart_;
  Instant started_;
  bool knows_services_ = false;
  bool knows_fleet_ = false;
  std::map<MemberId, msg::Load> loads_;

  /// Moves whose migration has been started.
  std::set<MoveId> migrations_;
  /// Kept until the move has gone.
  std::map<MoveId, msg::EndMove> endings_;
  /// By the tags of their proposals, without their commands.
  std::map<std::uint64_t, Decided> deciding_;
  std::uint64_t last_tag_ = 0;
  /// Of the read that permits wait for, or 0.
  std::uint64_t confirm_tag_ = 0;
  msg::Reserve reserved_;
  msg::ChargeSources sources_;
  std::uint64_t reserve_tag_ = 0;

  std::set<MemberId> stale_orders_;
  std::uint64_t last_orders_ = 0;
  /// The table has changed since the reservations and the orders were last worked out.
  bool news_untold_ = false;

  bool pass_due_ = false;
  bool pass_set_ = false;
  bool tick_set_ = false;
  /// The log has refused a command, so nothing is decided before the next tick.
  bool refused_ = false;
  Instant rebalance_at_;
  ServiceId cursor_ = ServiceId::none;
};

}  // namespace mesh
