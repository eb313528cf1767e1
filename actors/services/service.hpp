// One copy of a service on its member. It decides when its runner runs, and keeps the record of
// calls and the channels' positions, which are exact whenever the runner has stopped.
#pragma once

#include <optional>

#include "base/relay.hpp"
#include "schema/blobs.hpp"
#include "services/alarm.hpp"
#include "services/calls.hpp"
#include "services/channels.hpp"
#include "services/step_barrier.hpp"

namespace mesh {

class Service final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(assignment_, member_name_, arch_, manages_gpus_, stage_, program_, checkpoint_file_,
             has_runner_, motion_, permit_until_, stop_by_, retry_at_, started_, lived_,
             short_lives_, held_for_, round_, round_asker_, transfer_, source_stopped_, storing_,
             store_at_, stores_, parking_, for_good_, draft_, awaits_blobs_, calls_, channels_,
             measured_, measured_at_, report_, reported_, gone_, leave_at_, alarm_, barrier_,
             hurried_, halt_by_, uncommitted_)

 private:
  enum class Stage : std::uint8_t { fetching, loading, awaiting_view, restoring, loaded, ended };
  enum class Motion : std::uint8_t { stopped, starting, running, stopping };
  enum class Storing : std::uint8_t { no, wanted, saving, adopting, securing };

  // Its life, in service.cpp.
  void on(msg::ServiceStart start, Context& context);
  void on(msg::Assignment assignment, Context& context);
  void on(const msg::RunnerPermit& permit, Context& context);
  void on(const msg::ServiceDismissed& dismissed, Context& context);
  void on(const msg::ServicePark& park, Context& context);
  void on(const msg::RunnerLoaded& loaded, Context& context);
  void on(const msg::RunnerFailed& failed, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::Failure& failure, Context& context);
  void on(const msg::BlobHere& blob, Context& context);
  void steer(Context& context);
  void load(Context& context);
  void ask_blobs(const Payload& request, Context& context);
  void end(msg::Trouble trouble, std::string why, const msg::RunnerEnd& how, Context& context);
  void tell_reconciler(Context& context);
  msg::Phase phase(Instant now) const;

  // Running, in service_running.cpp.
  void on(msg::RoutedCall call, Context& context);
  void on(msg::ChannelData data, Context& context);
  void on(const msg::ChannelAck& ack, Context& context);
  void on(msg::RunnerTurn turn, Context& context);
  void on(const msg::RunnerRunning& running, Context& context);
  void on(const msg::RunnerDown& down, Context& context);
  void on(const msg::RunnerFrozen& frozen, Context& context);
  void on(const msg::RunnerMeasured& measured, Context& context);
  Instant start_or_stop(Context& context);
  bool should_stand_still() const;

  // Its view, in service_view.cpp.
  void on(const msg::ServiceRound& round, Context& context);
  void on(const msg::RunnerRoundBegun& begun, Context& context);
  void on(const msg::ServiceAwait& await, Context& context);
  void on(const msg::ServiceRestore& restore, Context& context);
  void on(const msg::RunnerSaved& saved, Context& context);
  void on(const msg::BlobSecured& secured, Context& context);
  void begin_round(Context& context);
  Instant store(Context& context);
  /// When its next checkpoint is due.
  Instant stores_at(Instant now) const;
  /// The last checkpoint that it has stored is committed.
  bool is_settled() const;
  void storing_failed(const std::string& why, Instant now);
  Bytes traffic() const;
  void take_traffic(const Bytes& bytes);

  // As a rank of a lockstep group, in service_rank.cpp.
  void on(msg::StepMail mail, Context& context);
  void on(const msg::StepAsk& ask, Context& context);
  void on(msg::RunnerStepped stepped, Context& context);
  bool wants_checkpoint(Instant now) const;
  Instant barrier_stores_at(Instant now) const;
  Instant keep_step(Context& context);
  Instant reach_last_barrier(Context& context);

  const msg::Instance& instance() const { return assignment_.instance.at(0); }
  const msg::ServiceSpec& spec() const { return spec_of(instance()); }
  Address runner() const { return local(Role::runner, raw(instance().id)); }
  /// It is to store its view, and to run no more.
  bool winding_up() const { return parking_ || assignment_.duty == msg::Duty::retire; }

  msg::Assignment assignment_;
  std::string member_name_;
  std::string arch_;
  bool manages_gpus_ = false;
  Stage stage_ = Stage::fetching;
  std::string program_;
  std::string checkpoint_file_;
  bool has_runner_ = false;

  Motion motion_ = Motion::stopped;
  Instant permit_until_;
  Instant stop_by_;
  /// Of a fetch, or of a command that has ended.
  Instant retry_at_;
  Instant started_;
  /// How long a command had run before `started_` without ending by itself. Checkpoints may stop it
  /// too often for any one run to count as long.
  Duration lived_{};
  unsigned short_lives_ = 0;

  /// It has stopped for this move, and stays so until its orders name the move no more.
  MoveId held_for_ = MoveId::none;
  /// A round that has been asked for and has not begun. The runner is asked under the move's id,
  /// and all else under none.
  std::optional<msg::ServiceRound> round_;
  Asker round_asker_;
  /// The target's transfer, while it waits for an answer.
  std::optional<Asker> transfer_;
  std::optional<Instant> source_stopped_;

  Storing storing_ = Storing::no;
  Instant store_at_;
  std::uint64_t stores_ = 0;
  bool parking_ = false;
  /// A final checkpoint exists, and may be committed at any time.
  bool for_good_ = false;
  msg::Checkpoint draft_;
  bool awaits_blobs_ = false;

  Calls calls_;
  Channels channels_;
  msg::RunnerMeasured measured_;
  std::optional<Instant> measured_at_;
  msg::InstanceReport report_;
  msg::InstanceReport reported_;

  /// Once it has been dismissed: what callers are told.
  std::optional<msg::ServiceGone> gone_;
  Instant leave_at_;
  Alarm alarm_;

  StepBarrier barrier_;
  /// The runner has been told to take the open step at once.
  bool hurried_ = false;
  std::optional<Instant> halt_by_;
  /// Checkpoints in a row that were taken while the one before was not committed.
  unsigned uncommitted_ = 0;
};

}  // namespace mesh
