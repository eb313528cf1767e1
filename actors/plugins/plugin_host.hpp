// The actor that faces one plugin's mesh-worker process.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "exec/worker_process.hpp"

namespace mesh {

/// Speaks schema/plugins.fbs. It passes on one answer for each request and no more, so that a
/// plugin cannot flood the advisor, which keeps the deadlines.
class PluginHost final : public SocketActor {
 public:
  explicit PluginHost(WorkerSettings settings) : settings_(std::move(settings)) {}

  void receive(const Envelope& mail, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

 private:
  void start(const Envelope& mail);
  void tell(const Payload& payload);
  void hear(const Payload& payload, Context& context);
  void kill_process(std::string why);
  void advance(Context& context);
  std::string describe_death() const;

  WorkerSettings settings_;
  Address parent_;
  std::unique_ptr<WorkerProcess> process_;
  Connection connection_ = Connection::none;
  FrameReader frames_;
  /// What the process owes, or 0.
  Kind awaited_ = 0;

  /// Empty for a process that ended by itself.
  std::string failure_;
  /// Set once the process is being buried: how long to wait before the next look.
  std::optional<Duration> burial_wait_;
  bool looking_ = false;
};

}  // namespace mesh
