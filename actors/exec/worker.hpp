// The actor that runs one job's items, one at a time, in a mesh-worker process.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "exec/rank_passage.hpp"
#include "exec/terminal_askers.hpp"
#include "exec/worker_batch.hpp"
#include "exec/worker_process.hpp"
#include "exec/worker_settings.hpp"
#include "schema/worker_process.hpp"

namespace mesh {

/// Speaks schema/exec.fbs, and for a rank rank_process.fbs, with the sender of its WorkerStart.
class Worker final : public SocketActor {
 public:
  explicit Worker(WorkerSettings settings);
  ~Worker() override;

  void receive(const Envelope& mail, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

 private:
  /// A running item that is being stopped, for an abort or for its timeout.
  struct Stop {
    std::uint64_t batch = 0;
    std::uint64_t position = 0;
    bool timed_out = false;
    /// Whether a program has had its signal, after which its process is not used again.
    bool signalled = false;
    /// Of the next, harsher step.
    Instant deadline;
    int signal = 0;
    std::uint64_t grace_ms = 0;
  };

  /// The item that was running at the last look, and since when.
  struct Watch {
    std::uint64_t batch = 0;
    std::optional<std::uint64_t> position;
    Instant since;
    /// Whether the process has been asked to report the item's end.
    bool asked = false;
  };

  /// All that lasts as long as one process.
  struct Life {
    std::unique_ptr<WorkerProcess> process;
    Connection connection = Connection::none;
    FrameReader frames;
    bool ready = false;
    Watch watch;
    std::optional<Stop> stop;
    /// When it is killed if it has not left, after WorkerRetire or its own refusal.
    std::optional<Instant> retire_by;
    /// Set once it is being buried: how long to wait before the next look.
    std::optional<Duration> burial_wait;
    /// The process's own tag for what it last asked of the courier.
    std::optional<std::uint64_t> errand;

    // Of a rank's.
    /// A copy of its socket, for what it had sent when it died.
    Descriptor remains;
    /// Whether all that it sent before its batch's result has been passed on.
    bool all_heard = false;
    /// Whether its socket is left unread.
    bool unread = false;
    /// When it is killed if it has not obeyed a RankFail.
    std::optional<Instant> fail_by;
  };

  // worker.cpp: mail from the member, and frames from the process.
  void on(msg::WorkerStart start, Context& context);
  void on(const msg::WorkerAssign& assign, Context& context);
  void on(const msg::WorkerTrim& trim, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::WorkerRetire& retire, Context& context);
  void on(const msg::Peek& peek, Context& context);
  void on(const msg::TerminalRequest& request, Context& context);
  void on(const msg::Tick& tick, Context& context);
  /// False if none is waiting.
  bool hear_frame(Context& context);
  void hear(const msg::WorkerReady& ready, std::uint64_t tag, Context& context);
  void hear(const msg::WorkerRefused& refused, std::uint64_t tag, Context& context);
  void hear(const msg::ProcessProgress& progress, std::uint64_t tag, Context& context);
  void hear(const msg::Peeked& peeked, std::uint64_t tag, Context& context);
  void hear(const msg::TerminalReply& reply, std::uint64_t tag, Context& context);
  /// False if the frame is not for the courier.
  bool pass_to_courier(const Envelope& frame, Context& context);
  void tell(Payload payload, std::uint64_t tag = 0);
  void wake_process();
  WorkerBatch* find(std::uint64_t batch);
  void abort(WorkerBatch& batch, const msg::WorkerAbort& how, Instant now);
  /// Sends results: of the batches that are over and, with `all`, of the running one too.
  void report(bool all, Context& context);
  void send_runs(WorkerBatch& batch, bool ended, Context& context);

  // worker_rank.cpp: the lives of a rank.
  void on(const msg::RankPrepare& prepare, Context& context);
  void on(msg::RankBegin begin, Context& context);
  void pass_to_rank(const Payload& payload, Context& context);
  /// False if the frame is not one that a rank may send just now.
  bool pass_from_rank(const Payload& frame, Context& context);
  void pace_rank();
  void press_failure(Context& context);
  void hear_last_frames(Context& context);
  void fail_rank(WorkerBatch& batch, Context& context);
  void end_rank_life();
  bool is_rank() const { return spec_.ranks != 0; }

  // worker_life.cpp: starting, watching, stopping and burying the process.
  void advance(Context& context);
  void launch();
  void offer_batches();
  void watch_item(Context& context);
  void press_stop(Context& context);
  void signal_program(Instant now);
  void retire(Context& context);
  void kill_process();
  void refuse(msg::Refusal refusal, std::string why);
  void refuse_as_corrupt();
  void settle_death(Context& context);
  bool blame(WorkerBatch& batch, std::optional<int> crash, Context& context);
  void tick_at(Instant when, Context& context);
  /// Whether user code runs in the process itself. A rank's is watched by its process, as a command
  /// is.
  bool is_program() const { return !spec_.programs.empty() && !is_rank(); }

  WorkerSettings settings_;
  std::string spool_prefix_;
  Address parent_;
  msg::WorkerStart start_;
  msg::JobSpec spec_;

  std::optional<Life> life_;
  std::list<WorkerBatch> batches_;
  std::uint64_t last_serial_ = 0;
  std::map<std::uint64_t, Asker> peeks_;
  std::uint64_t last_peek_ = 0;
  TerminalAskers terminal_;
  /// From a RankBegin until its batch has ended.
  std::optional<RankPassage> rank_;
  /// The tag of what was last asked of the courier.
  std::uint64_t last_errand_ = 0;

  bool announced_ = false;
  bool retiring_ = false;
  /// Sent once the processes have gone.
  std::optional<msg::WorkerRefused> refusal_;
  int blameless_deaths_ = 0;

  std::optional<Instant> next_tick_;
  std::uint64_t last_tick_ = 0;
};

}  // namespace mesh
