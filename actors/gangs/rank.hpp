// The actor that holds one rank's seat on its member. To the executor it is a worker whose one item
// runs until it is aborted. Meanwhile it starts and stops the rank's lives as the gang orders.
#pragma once

#include <optional>

#include "base/relay.hpp"
#include "gangs/checkpoint_store.hpp"
#include "gangs/inlet.hpp"
#include "gangs/mark_names.hpp"
#include "gangs/outlet.hpp"
#include "gangs/pmi_port.hpp"
#include "gangs/postbox.hpp"
#include "gangs/seat.hpp"
#include "jobs/large_outputs.hpp"
#include "schema/exec.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

class RankActor final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(seat_, executor_, variant_, assign_, notice_, leave_by_, retiring_, life_, checkin_,
             told_, heard_, asked_port_, store_, files_, pmi_, outlet_, inlet_, postbox_, tick_set_)

 private:
  enum class LifeStage : std::uint8_t {
    fetching,
    running,
    /// Its processes have gone, and what they left is being made safe.
    settling,
    ended
  };

  /// One incarnation.
  struct RankLife {
    LifeStage stage = LifeStage::fetching;
    /// How it has ended, or will if it leaves no result.
    msg::RankPhase ending = msg::RankPhase::crashed;
    bool aborted = false;
    bool succeeded = false;
    msg::RankCheckpoint origin;
    Instant began;
    /// Whether the blobs have yet to answer.
    bool asked = false;
    bool securing = false;
    MarkNames names;
    /// The serial of the mark for whose commit its process waits, or 0.
    std::uint64_t marking = 0;
    /// The hash of that mark, if no second member has it. The gang may then turn it down.
    std::string lone_hash;

    MESH_STATE(stage, ending, aborted, origin, began, asked, securing, names, marking, lone_hash,
               succeeded)
  };

  // The seat, in rank.cpp.
  void from_executor(const Payload& payload, Context& context);
  void from_worker(const Payload& payload, Context& context);
  void from_blobs(const Payload& answer, Context& context);
  void on(const msg::WorkerStart& start, Context& context);
  void on(const msg::WorkerAssign& assign, Context& context);
  static void on(const msg::WorkerTrim& trim, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::WorkerRetire& retire, Context& context);
  static void on(const msg::Peek& peek, Context& context);
  void on(msg::GangOrders orders, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void advance(Context& context);
  /// The incarnation that the orders put in this seat, or 0.
  std::uint64_t ordered() const;
  void get_ready(Context& context);
  void leave_if_due(Context& context);
  /// Gives up the seat at once, since this member cannot run the rank.
  void refuse(const msg::WorkerRefused& refused, Context& context);
  void check_in(bool again, Context& context);
  void set_timer(Context& context);

  // Its lives, in rank_life.cpp.
  void begin_life(Context& context);
  void fetch(Context& context);
  void on_fetched(const Payload& answer, Context& context);
  void run(const std::string& checkpoint, Context& context);
  void stop_life(msg::RankPhase ending, const msg::WorkerAbort& how, Context& context);
  void follow_life(Context& context);
  void follow_program(Context& context);
  /// Once the gang has decided on the mark that the process waits for. Empty if it was taken.
  std::string why_not_marked(std::uint64_t marked) const;
  RankParts parts(Context& context) { return {seat_, outlet_, store_, context}; }
  /// Whether all that the life has left behind is safe, so that its end may be reported.
  bool is_settled() const;
  bool is_at(LifeStage stage) const { return life_ && life_->stage == stage; }
  void hear(const msg::RankPrepared& prepared, Context& context);
  void hear(const msg::RankPrinted& printed, Context& context);
  void hear(msg::WorkerResults results, Context& context);
  void hear(const msg::RankUnrestorable& unrestorable, Context& context);
  void hear(const msg::RankMark& mark, Context& context);
  void on_stored(Result<msg::RankCheckpoint> stored, Context& context);

  RankSeat seat_;
  Address executor_;
  std::uint32_t variant_ = 0;
  /// The executor's batch, for as long as the seat is held.
  std::optional<msg::WorkerAssign> assign_;
  /// Set once the seat must be given up.
  std::optional<msg::WorkerAbort> notice_;
  std::optional<Instant> leave_by_;
  bool retiring_ = false;

  /// It stays after its end, until the orders name it no more.
  std::optional<RankLife> life_;
  /// As it is now, and as it was last sent.
  msg::RankCheckin checkin_;
  msg::RankCheckin told_;
  std::uint64_t heard_ = 0;
  bool asked_port_ = false;

  Postbox postbox_;
  CheckpointStore store_;
  /// What --fetch matched.
  LargeOutputs files_;
  PmiPort pmi_;
  Outlet outlet_;
  Inlet inlet_;
  bool tick_set_ = false;
};

}  // namespace mesh
