// The actor that runs one job's GPU program on one card, in a mesh-worker process.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "exec/launch_plan.hpp"
#include "exec/worker_process.hpp"

namespace mesh {

/// Speaks schema/exec.fbs with the sender of its WorkerStart, as a Worker does.
class GpuWorker final : public SocketActor {
 public:
  GpuWorker(WorkerSettings worker, GpuSettings settings);
  ~GpuWorker() override;

  void receive(const Envelope& mail, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

 private:
  /// All that lasts as long as one process.
  struct Life {
    std::unique_ptr<WorkerProcess> process;
    Connection connection = Connection::none;
    FrameReader frames;
    msg::StartStage stage = msg::StartStage::opening;
    bool ready = false;
    /// Of its present stage or, once it has said why it leaves, of that.
    std::optional<Instant> deadline;
    std::optional<std::string> fault;
    std::optional<msg::WorkerRefused> refusal;
    bool overdue = false;
    /// Set once it is being buried: how long to wait before the next look.
    std::optional<Duration> burial_wait;
    /// When a process that is being buried counts as stuck in the driver.
    std::optional<Instant> stuck_at;
    bool stuck = false;
  };

  // gpu_worker.cpp: mail from the member, and frames from the process.
  void on(msg::WorkerStart start, Context& context);
  void on(const msg::WorkerAssign& assign, Context& context);
  void on(const msg::WorkerTrim& trim, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::WorkerRetire& retire, Context& context);
  void on(const msg::Peek& peek, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void hear(const msg::GpuStage& stage, Context& context);
  void hear(const msg::GpuReady& ready, Context& context);
  void hear(const msg::WorkerReady& ready, Context& context);
  void hear(msg::GpuLaunchEnded end, Context& context);
  void hear(msg::GpuFault fault, Context& context);
  void hear(msg::WorkerRefused refused, Context& context);
  void tell(Payload payload);
  void pass_on_news(Context& context);
  void remove_packs(const std::vector<std::uint64_t>& launches) const;

  // gpu_worker_life.cpp: starting, feeding, ending and judging the process.
  void advance(Context& context);
  void launch(Instant now);
  void feed(Context& context);
  void kill_process();
  void await_burial(Context& context);
  void refuse(msg::Refusal refusal, std::string why);
  void settle_death(Instant now);
  void settle_failed_start(const Life& life, const std::string& how, Instant now);
  void strike(const std::string& why, Instant now);
  void tick_at(Instant when, Context& context);

  WorkerSettings worker_;
  GpuSettings settings_;
  std::string spool_prefix_;
  Address parent_;
  msg::WorkerStart start_;
  std::string user_;
  /// From WorkerStart on.
  std::optional<LaunchPlan> plan_;
  std::optional<Life> life_;

  bool announced_ = false;
  bool retiring_ = false;
  /// Sent once the process has gone.
  std::optional<msg::WorkerRefused> refusal_;
  /// When the card lately failed with no item to blame.
  std::deque<Instant> strikes_;
  /// Processes in a row that were killed from outside before a launch ended.
  int killings_ = 0;

  std::optional<Instant> next_tick_;
  std::uint64_t last_tick_ = 0;
};

}  // namespace mesh
