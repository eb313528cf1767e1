// The root of a member: it starts its children, restarts those that fail, and stops in good order.
#pragma once

#include <deque>
#include <set>

#include "base/actor.hpp"
#include "schema/consensus.hpp"
#include "schema/node.hpp"

namespace mesh {

struct SupervisorSettings {
  /// More failures than this within the window end the member: restarting is not helping.
  std::size_t restart_budget = 5;
  Duration restart_window = 1min;
  /// How long a stopping member waits for its services to store their views.
  Duration parking_wait = 50s;
  /// How long a stopping leader waits for another to take over.
  Duration hand_over_wait = 1s;
};

class Supervisor final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(start_, running_, stopping_, failures_, starts_, leading_, parking_, ending_)

 private:
  void on(msg::NodeStart start, Context& context);
  void on(const msg::Leadership& leadership, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::StopMember& stop, Context& context);
  void on(const msg::Done& done, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void hand_over(Context& context);

  Payload first_message(Role role);
  void start_missing(Context& context);
  void stop_leading(Context& context);
  void stop_with_dependents(Role failed, Context& context);

  SupervisorSettings settings_;
  msg::NodeStart start_;
  std::set<Role> running_;
  /// Children that are being stopped so that they can start again together.
  std::set<Role> stopping_;
  std::deque<Instant> failures_;
  std::uint64_t starts_ = 0;
  Term leading_ = Term::none;
  /// It stops in two steps: its services store their views, and then it gives up the lead.
  bool parking_ = false;
  bool ending_ = false;
};

}  // namespace mesh
