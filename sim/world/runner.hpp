// A runner of a simulated program or command, which keeps the real runner's protocol.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "world/conduct.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class Runner final : public Actor {
 public:
  Runner(World& world, Host& host) : world_(world), host_(host) {}
  ~Runner() override;

  void receive(const Envelope& mail, Context& context) override;

 private:
  using Then = std::function<void(Context&)>;

  struct Delivery {
    ChannelId channel = ChannelId::none;
    std::uint64_t message = 0;
  };

  // runner.cpp
  void take_requests(Context& context);
  void on(const msg::RunnerStart& start, Context& context);
  void on(const msg::RunnerPermit& permit, Context& context);
  void on(const msg::RunnerRun& run, Context& context);
  void on(const msg::RunnerFreeze& freeze, Context& context);
  void on(const msg::RunnerEnd& end, Context& context);
  void await_call(const Then& then, Context& context);
  void load(Context& context);
  void fail(msg::Trouble trouble, std::string why, std::uint64_t call, Context& context);
  void later(Duration delay, Then then, Context& context);
  /// The request in hand takes this long, and those behind it wait.
  void take_time(Duration delay, Then then, Context& context);
  Duration some_delay();
  void expect(bool holds, std::string_view what);
  void beat(Context& context);
  void measure(Context& context);
  void change(Change change);

  // runner_program.cpp
  void on(const msg::RunnerChannels& channels, Context& context);
  void on(const msg::RunnerCall& call, Context& context);
  void on(const msg::RunnerDeliver& deliver, Context& context);
  void work(Context& context);
  void start_call(Context& context);
  void take_steps(Context& context);
  bool has_room() const;
  void send_on_outputs(msg::RunnerTurn& turn);
  Duration work_length();

  // runner_rank.cpp
  void on(const msg::RunnerStep& step, Context& context);
  void on(const msg::RunnerHurry& hurry, Context& context);
  void take_rank_step(Context& context);

  // runner_command.cpp
  void start_command(Context& context);
  void stop_command(Then then, Context& context);
  void write_or_exit(Context& context);
  void fence_if_due(Context& context);
  void go_down(const msg::RunnerDown& down, Context& context);

  // runner_view.cpp
  void on(const msg::RunnerRound& round, Context& context);
  void on(const msg::RunnerRoundsOver& over, Context& context);
  void on(const msg::RunnerRead& read, Context& context);
  void on(const msg::ViewChunk& chunk, Context& context);
  void on(const msg::RunnerRestore& restore, Context& context);
  void on(const msg::RunnerSave& save, Context& context);
  /// The traffic that came with it, or nothing if the view cannot be had.
  std::optional<Bytes> prepare_view();
  bool is_over_limit(std::uint64_t bytes) const;

  World& world_;
  Host& host_;
  Address service_;
  msg::RunnerStart start_;
  msg::JobSpec work_;
  Conduct conduct_;
  std::shared_ptr<Copy> copy_ = std::make_shared<Copy>();
  Instant permit_;

  std::deque<Envelope> requests_;
  /// Of the request in hand.
  Asker asker_;
  bool occupied_ = false;
  bool ending_ = false;
  std::map<std::uint64_t, Then> alarms_;
  std::uint64_t last_alarm_ = 0;
  /// Counts the times that it was told to run.
  std::uint64_t runs_ = 0;
  msg::RunnerMeasured measured_;
  Instant measured_at_;

  std::vector<msg::RunnerChannel> channels_;
  std::map<ChannelId, std::uint64_t> sent_;
  std::deque<msg::RunnerCall> calls_;
  std::deque<Delivery> deliveries_;
  /// When the call in progress ends, or a rank's step.
  std::optional<Instant> call_ends_;

  /// The step that a rank is allowed, until it has ended.
  std::optional<msg::RunnerStep> step_;
  bool step_is_due_ = false;
  bool hurried_ = false;

  /// How long the command lives after its signal, when it is fenced.
  Duration linger_{};
  bool fenced_ = false;
  /// Who waits for the command's port.
  std::optional<Asker> starter_;

  /// The pages of the present round.
  std::optional<std::vector<std::uint64_t>> round_;
  bool tracks_changes_ = false;
  /// The index of the chunk that must come next.
  std::uint64_t next_chunk_ = 0;
};

/// The class for Role::service_disk.
std::unique_ptr<Actor> make_service_disk(Host& host);

}  // namespace mesh::sim
