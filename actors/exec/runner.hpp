// The actor that faces one copy of a service: its mesh-worker process, and a program's view.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "exec/view_file.hpp"
#include "exec/view_writer.hpp"
#include "exec/worker_process.hpp"
#include "exec/worker_settings.hpp"
#include "schema/runner_process.hpp"

namespace mesh {

/// Speaks schema/runner.fbs. Most requests pass to the process, and its answers back, as the bytes
/// that they are. The chunks of a program's view are read and written here, so that copying it
/// takes none of the program's time.
class Runner final : public SocketActor {
 public:
  explicit Runner(WorkerSettings settings) : settings_(std::move(settings)) {}
  ~Runner() override;

  void receive(const Envelope& mail, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

 private:
  /// A request that the process is to answer.
  struct Awaited {
    Asker asker;
    Kind kind = 0;
  };

  // runner.cpp: mail from the member, and frames from the process.
  void take(const Envelope& mail, Context& context);
  void serve(const Envelope& mail, Context& context);
  Result<Payload> copy(const Payload& request);
  Result<> take_chunk(const Payload& chunk);
  Result<> finish_writing();
  bool must_wait(const Payload& request) const;
  void pass_on(const Envelope& mail);
  void tell(Payload payload, std::uint64_t serial = 0);
  void hear(const Envelope& frame, Context& context);
  Payload begin_round(const Payload& changes);
  std::optional<Asker> take_asker(std::uint64_t serial);

  // runner_life.cpp: starting, ending and burying the process.
  void start(const Envelope& mail);
  void end(const Envelope& mail, Context& context);
  void allow_to_end(Duration patience, Context& context);
  void fail(msg::Trouble trouble, std::string why);
  void kill_process();
  void advance(Context& context);
  msg::RunnerFailed describe_death() const;
  void report_failure(Context& context);

  WorkerSettings settings_;
  Address parent_;
  msg::Origin origin_ = msg::Origin::fresh;
  Duration grace_{};

  std::unique_ptr<WorkerProcess> process_;
  Connection connection_ = Connection::none;
  FrameReader frames_;
  /// Only a program has one.
  std::optional<ViewFile> view_;
  std::optional<ViewRound> round_;
  /// From the first full chunk that arrives until the view is restored.
  std::unique_ptr<ViewWriter> writer_;
  /// The file is then only the view's way in and out, and the process must hear of each chunk.
  bool device_view_ = false;

  /// By the tag of the frame that asked.
  std::map<std::uint64_t, Awaited> awaited_;
  std::uint64_t last_serial_ = 0;
  /// Requests that would otherwise be answered out of turn.
  std::deque<Envelope> held_;

  /// Whether the process holds a whole view.
  bool whole_ = false;
  bool ending_ = false;
  std::optional<msg::RunnerFailed> failure_;
  /// Set once the process is being buried: how long to wait before the next look.
  std::optional<Duration> burial_wait_;
  bool looking_ = false;
};

}  // namespace mesh
