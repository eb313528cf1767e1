// Makes what runs on a member match the committed state, tells the leader how that went, and gets
// the permit that it all runs under.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "schema/api.hpp"
#include "schema/orders.hpp"
#include "schema/store.hpp"
#include "services/alarm.hpp"
#include "services/spec.hpp"

namespace mesh {

class Reconciler final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(start_, leader_, term_, orders_, copies_, departing_, moves_, swept_, serial_, asked_,
             permit_until_, passed_until_, checkin_at_, unanswered_, notes_, notes_read_,
             notes_wanted_, notes_saved_, store_at_, clean_, parting_, stopped_at_, part_by_,
             may_part_, alarm_)

 private:
  struct Copy {
    msg::Assignment assignment;
    msg::InstanceReport report;

    MESH_STATE(assignment, report)
  };

  // In reconciler.cpp.
  void on(msg::ReconcilerStart start, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(msg::Orders orders, Context& context);
  void on(const msg::Permit& permit, Context& context);
  void on(msg::InstanceReport report, Context& context);
  void on(msg::TransferReport report, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void dismiss_others(const msg::Orders& orders, Context& context);
  void assign(msg::Assignment assignment, Context& context);
  void follow_moves(const std::vector<msg::MoveRecord>& moves, Context& context);
  void sweep(Context& context);
  void check_in(Context& context);

  // Stopping and starting again, in parking.cpp.
  void on(const msg::StopMember& stop, Context& context);
  void on(const msg::Rows& rows, Context& context);
  void on(const msg::Done& done, Context& context);
  void note(const msg::InstanceReport& report);
  void forget_notes();
  Instant keep_notes(Context& context);
  Instant part(Context& context);

  msg::ReconcilerStart start_;
  MemberId leader_ = MemberId::none;
  Term term_ = Term::none;
  /// The last that were taken, without their assignments and moves.
  msg::Orders orders_;
  std::map<InstanceId, Copy> copies_;
  /// Copies that have been dismissed and have not ended, with their folders.
  std::map<InstanceId, InstanceId> departing_;
  std::map<MoveId, msg::TransferReport> moves_;
  std::optional<std::vector<InstanceId>> swept_;

  std::uint64_t serial_ = 0;
  /// When each check-in was sent whose permit would still be of use.
  std::map<std::uint64_t, Instant> asked_;
  Instant permit_until_;
  /// Every copy has been given a permit that lasts at least until then.
  Instant passed_until_;
  Instant checkin_at_ = Instant::max();
  unsigned unanswered_ = 0;

  /// How copies ended when the member stopped, kept in its own store until the leader has heard.
  /// So a whole fleet may stop at once.
  std::map<InstanceId, msg::InstanceReport> notes_;
  bool notes_read_ = false;
  /// Counts of changes to the notes.
  std::uint64_t notes_wanted_ = 0;
  std::uint64_t notes_saved_ = 0;
  Instant store_at_;
  msg::CleanSessions clean_;
  /// While the member is stopping: who waits for its services.
  std::optional<Asker> parting_;
  Instant stopped_at_;
  /// When it stops waiting for the leader, unless that asks it to stay.
  Instant part_by_;
  /// The leader has said that no member needs it to stay.
  bool may_part_ = false;
  Alarm alarm_;
};

}  // namespace mesh
