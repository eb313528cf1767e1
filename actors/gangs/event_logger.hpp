// The actor on each member that keeps the order of receives for ranks on other members.
//
// It keeps them in memory only. The rank has the same, so either can be lost.
#pragma once

#include <map>
#include <optional>

#include "base/actor.hpp"
#include "schema/replay.hpp"

namespace mesh {

class EventLogger final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(session_, gangs_, receives_, tick_set_)

 private:
  struct KeptLog {
    /// The rank's actor that may use it.
    Address seat;
    /// Nothing until its writer has opened it.
    std::optional<msg::ReceiveOrder> order;
    /// A later incarnation has read it.
    bool fenced = false;

    std::uint64_t size() const { return order ? order->sources.size() : 0; }

    MESH_STATE(seat, order, fenced)
  };

  struct GangLogs {
    std::uint64_t version = 0;
    std::uint32_t silent_sweeps = 0;
    std::map<std::uint64_t, KeptLog> logs;

    MESH_STATE(version, silent_sweeps, logs)
  };

  void on(const msg::LoggerStart& start, Context& context);
  void on(const msg::LogsWanted& wanted, Context& context);
  void on(const msg::LogReceives& request, Context& context);
  void on(const msg::RecallReceives& request, Context& context);
  void on(const msg::Tick& tick, Context& context);

  /// Nothing unless the log is wanted, and the sender may use it.
  KeptLog* find(JobId job, std::uint64_t id, const Context& context);
  /// Says whether the log now has them.
  bool append(KeptLog& log, const msg::LogReceives& request);
  void discount(const GangLogs& gang);

  std::uint64_t session_ = 0;
  std::map<JobId, GangLogs> gangs_;
  /// In all logs.
  std::uint64_t receives_ = 0;
  bool tick_set_ = false;
};

}  // namespace mesh
