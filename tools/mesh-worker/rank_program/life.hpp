// One life of a rank's program, seen from the worker's process.
//
// That process stays outside the program, and is the only one that speaks to the actor. So it can
// put what the program prints in order with its frames, hear the actor while the program computes,
// and get the last lines out after a crash.
#pragma once

#include <optional>

#include "assignment.hpp"
#include "exec/use_watch.hpp"
#include "lifeline.hpp"
#include "rank_output.hpp"
#include "rank_program/save.hpp"
#include "rank_program/wire.hpp"
#include "running_command.hpp"

namespace mesh::worker {

class RankLife {
 public:
  /// `child_signals` is a signalfd for SIGCHLD.
  RankLife(Assignment& job, const Batches& batches, const msg::RankBegin& begin, RankPage& page,
           int child_signals);

  /// Returns twice. The child gets its socket, and must destroy its copy of this.
  std::optional<Descriptor> fork();
  /// Until its processes have gone and, if it has succeeded, all that it sent is out. Nothing if
  /// the batch was aborted. If the program is killed from outside, this process ends too.
  std::optional<Outcome> follow();

 private:
  void keep_limits(Instant now);
  void stop(int signal, Instant deadline);
  Outcome outcome(bool ran_out) const;
  void wait_for_news();
  void reap();
  void hear_actor();
  void hear(const msg::RankTraffic& piece);
  void pass_frames();
  /// False if it has to wait for room.
  bool pass(const Payload& frame);
  void send_passed();
  void pump_output();
  bool is_held() const { return staying_ || saves_.awaits_traffic(); }
  bool is_over() const;

  Assignment& job_;
  const Batches& batches_;
  RankPage& page_;
  int child_signals_;
  Lifeline lifeline_;
  RankOutput output_;
  RankWire wire_;
  RankSaves saves_;
  std::optional<UseWatch> watch_;

  pid_t program_ = 0;
  std::optional<int> status_;
  /// The program's next frame, while that is a send for which there is no room.
  std::optional<Payload> waiting_;
  /// Frames that came together, and go to the actor in one write.
  Bytes passed_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t send_room_bytes_ = 0;
  /// Whether the actor has been told of `waiting_`.
  bool send_waits_ = false;
  /// Whether the program waits at a safe point, and whether it will for ever.
  bool at_rest_ = false;
  bool staying_ = false;
  /// Whether it has had the signal that stops it, and whether it is to be killed now.
  bool stopping_ = false;
  bool doomed_ = false;
  /// When it times out or, once it is being stopped, when it is killed.
  Instant deadline_ = Instant::max();
  /// One that comes from outside the program.
  std::optional<msg::RankFail> failure_;
};

}  // namespace mesh::worker
