// A worker that runs a simulated rank's lives, and keeps the real worker's protocol.
#pragma once

#include "schema/exec.hpp"
#include "world/gang_process.hpp"

namespace mesh::sim {

class GangWorker final : public Actor {
 public:
  GangWorker(World& world, Host& host) : world_(world), host_(host) {}

  /// Such a worker's key is its lease, which holds a term in its high bits.
  static bool serves(const Address& worker) { return worker.key >> 40U != 0; }

  void receive(const Envelope& mail, Context& context) override;

  /// Of its latest life.
  const RankPast& past() const { return past_; }

 private:
  void on(const msg::WorkerStart& start, Context& context);
  void on(const msg::RankPrepare& prepare, Context& context) const;
  void on(const msg::RankBegin& begin, Context& context);
  void on(const msg::WorkerAssign& assign, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::RankFail& fail, Context& context);
  void on(const msg::WorkerRetire& retire, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void exit_with(const std::string& failure, Context& context);
  void end_life(msg::WorkerResults results, Context& context);

  World& world_;
  Host& host_;
  Address rank_;
  JobId job_ = JobId::none;
  msg::JobSpec spec_;
  msg::RankBegin next_;
  RankPast past_;
  std::unique_ptr<GangProcess> process_;
  bool aborted_ = false;
};

}  // namespace mesh::sim
