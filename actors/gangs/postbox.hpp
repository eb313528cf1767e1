// The part of a rank's actor that carries a program's messages, and makes its process one that can
// be lost: all that leaves it is what a replay from its last committed checkpoint would repeat.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "gangs/checkpoint_store.hpp"
#include "gangs/outlet.hpp"
#include "gangs/rank_inbox.hpp"
#include "gangs/receive_record.hpp"
#include "gangs/saved_traffic.hpp"
#include "gangs/sent_log.hpp"

namespace mesh {

/// The other parts of a rank's actor, for one step.
struct RankParts {
  const RankSeat& seat;
  Outlet& outlet;
  CheckpointStore& store;
  Context& context;
};

/// Why a rank cannot be replayed.
struct RankLapse {
  msg::LapseCause cause = msg::LapseCause::checkpoint;
  std::string why;

  MESH_STATE(cause, why)
};

class Postbox {
 public:
  /// Starts the life that the seat names, after its RankBegin. With `restores` its process will
  /// first send the traffic of a checkpoint.
  void begin(bool restores, const RankParts& parts);
  /// The process has gone. One that has `succeeded` goes on serving its log.
  void process_ended(bool succeeded, const RankParts& parts);
  /// Drops all of the life, also the output that is still held.
  void end();

  /// Says whether the mail was its own.
  bool receive(const Envelope& mail, const RankParts& parts);
  void on_orders(const RankParts& parts);
  void on_stored(const Result<msg::RankCheckpoint>& stored, const RankParts& parts);
  /// After each message.
  void advance(const RankParts& parts);
  void report(msg::RankCheckin& checkin) const;

  /// Has the process save at its next safe point and stay there, unless `grace` runs out first.
  void leave(Duration grace, const RankParts& parts);
  /// Whether that is still worth waiting for.
  bool is_leaving() const {
    return is_running() && life_->saving.leaving && !life_->saving.has_left;
  }

  /// Whether all that the process has done may be known to others.
  bool is_safe() const { return !life_ || life_->record.safe() >= life_->record.count(); }
  std::optional<RankLapse> lapse() const { return life_ ? life_->lapse : std::nullopt; }

  MESH_STATE(life_, missed_, tick_set_, watch_set_)

 private:
  static constexpr std::uint64_t tick_timer = 30;
  static constexpr std::uint64_t watch_timer = 31;
  static constexpr std::uint64_t leave_timer = 32;
  static constexpr std::uint64_t piece_timer = 33;

  enum class ProcessStage : std::uint8_t { restoring, running, succeeded, gone };
  enum class SaveStage : std::uint8_t { none, writing, storing, committing };

  /// A send or some output that waits until the first `receives` receives from any source are safe.
  struct HeldSend {
    std::uint64_t receives = 0;
    RankLane lane{};
    std::uint64_t end = 0;

    MESH_STATE(receives, lane, end)
  };
  struct HeldPrint {
    std::uint64_t receives = 0;
    msg::RankPrinted printed;

    MESH_STATE(receives, printed)
  };

  /// A process may be asked for the next save while the last is on its way. It then waits at its
  /// safe point, which is the one place where waiting holds up no checkpoint.
  struct Saving {
    bool asked = false;
    bool at_rest = false;
    SaveStage stage = SaveStage::none;
    std::uint64_t serial = 0;
    std::string hash;
    /// How many receives from any source the latest save has behind it.
    std::uint64_t receives = 0;
    std::uint64_t answered_call = 0;
    /// Why the last one failed. The next waits while `paused`.
    std::string failure;
    bool paused = false;
    bool leaving = false;
    /// The process has been told to go no further.
    bool stays = false;
    bool has_left = false;

    MESH_STATE(asked, at_rest, stage, serial, hash, receives, answered_call, failure, paused,
               leaving, stays, has_left)
  };

  struct Watching {
    /// For how many looks the process has said nothing.
    std::uint64_t silent = 0;
    msg::RankStall stall = msg::RankStall::none;
    std::uint64_t balance = 0;
    std::vector<std::uint32_t> debtors;
    std::uint64_t kept_bytes = 0;
    /// The last seal that it has made. Its order is left out if it is too long.
    std::uint64_t seal = 0;
    std::vector<msg::ReceiveOrder> sealed;
    bool seal_wanted = false;

    MESH_STATE(silent, stall, balance, debtors, kept_bytes, seal, sealed, seal_wanted)
  };

  struct PostLife {
    ProcessStage stage = ProcessStage::restoring;
    TrafficBounds bounds;
    TrafficUnpacker unpacker;
    /// What the process has yet to be sent for the save that it is writing.
    TrafficPacker packer;
    SentLog sent;
    RankInbox inbox;
    ReceiveRecord record;
    std::deque<HeldSend> held_sends;
    std::deque<HeldPrint> held_prints;
    std::optional<msg::RankReceive> receiving;
    /// As RankSendRoom counts.
    std::uint64_t sent_bytes = 0;
    std::uint64_t send_limit = 0;
    bool send_waits = false;
    bool failed = false;
    std::optional<RankLapse> lapse;
    Saving saving;
    Watching watching;

    MESH_STATE(stage, bounds, unpacker, packer, sent, inbox, record, held_sends, held_prints,
               receiving, sent_bytes, send_limit, send_waits, failed, lapse, saving, watching)
  };

  bool is_running() const { return life_ && life_->stage == ProcessStage::running; }
  bool is_serving() const {
    return is_running() || (life_ && life_->stage == ProcessStage::succeeded);
  }

  // Messages, in postbox.cpp.
  void hear(const msg::RankSend& send, const RankParts& parts);
  void hear(const msg::RankSendWaits& waits, const RankParts& parts);
  void hear(const msg::RankReceive& request, const RankParts& parts);
  void hear(msg::RankPrinted printed, const RankParts& parts);
  void on(const msg::RankPacket& packet, const RankParts& parts);
  void on(const msg::RankReceipt& receipt, const RankParts& parts);
  void on(const msg::ReceivesLogged& logged, const RankParts& parts);
  void on(const msg::ReceivesRecalled& recalled, const RankParts& parts);
  /// Whether the mail in hand is for this life, and from a present one.
  bool accepts(const msg::RankRoute& route, const RankParts& parts) const;
  void meet_peers(const RankParts& parts);
  void release(const RankParts& parts);
  void deliver(const RankParts& parts);
  void give_room(const RankParts& parts);
  void fail(std::string why, const RankParts& parts);

  // Checkpoints, in postbox_saving.cpp.
  void hear(const msg::RankTraffic& piece, const RankParts& parts);
  void hear(const msg::RankAtRest& at_rest, const RankParts& parts);
  void hear(const msg::RankSaved& saved, const RankParts& parts);
  bool restore(const RankParts& parts);
  void start_running(std::uint64_t receives, const RankParts& parts);
  bool wants_save(const RankSeat& seat) const;
  void advance_saving(const RankParts& parts);
  void begin_traffic(const RankParts& parts);
  void send_piece(const RankParts& parts);
  void follow_commit(const RankParts& parts);
  /// `why` is empty if it is committed.
  void end_save(std::string why, const RankParts& parts);
  void seal(std::uint64_t call);

  // Timers and stalls, in postbox_watch.cpp.
  bool on_timer(std::uint64_t serial, const RankParts& parts);
  void set_timers(const RankParts& parts);
  void tick(const RankParts& parts);
  void watch(const RankParts& parts);
  void count_debtors();
  msg::RankStall stall() const;
  /// The lane that the process waits for, unless any will do.
  std::optional<RankLane> awaited_lane() const;
  std::string why_stuck() const;
  static std::string waits_for(RankLane lane);

  std::optional<PostLife> life_;
  /// Lanes whose packets came before the orders or the checkpoint that explain them, with their
  /// senders' incarnations.
  std::map<RankLane, std::uint64_t> missed_;
  bool tick_set_ = false;
  bool watch_set_ = false;
};

}  // namespace mesh
