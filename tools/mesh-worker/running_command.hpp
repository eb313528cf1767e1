// One item of a command, from its start until the last of its processes has gone.
#pragma once

#include <sys/resource.h>

#include <optional>

#include "base/time.hpp"
#include "batches.hpp"
#include "capture.hpp"
#include "command_rank.hpp"
#include "exec/use_watch.hpp"
#include "spawn.hpp"
#include "terminal.hpp"

namespace mesh::worker {

struct Outcome {
  std::int64_t value = 0;
  msg::Note note;
  /// Why this host could not keep its output, if so.
  std::string spool_failure;
};

class RunningCommand {
 public:
  /// `child_signals` is a signalfd for SIGCHLD. `terminal` is null for an item that has none, and
  /// `rank` for one that is none.
  RunningCommand(Assignment& job, const Batches& batches, int child_signals, std::uint64_t position,
                 Terminal* terminal, CommandRank* rank);

  /// Captures the streams for which `request` has no descriptor. Returns an errno, or 0.
  int start(SpawnRequest request);
  /// Nothing if the batch was aborted first.
  std::optional<Outcome> finish();

 private:
  /// False once no process is left.
  bool wait_for_news();
  bool reap();
  void hear_actor();
  void fail(msg::RankFail failure);
  void keep_time();
  void watch_use();
  void tend_terminal();
  void stop(int signal, std::uint64_t grace_ms);
  std::string spool_failure() const;
  Outcome outcome();

  Assignment& job_;
  const Batches& batches_;
  int child_signals_;
  std::uint64_t position_;
  Terminal* terminal_;
  CommandRank* rank_;
  Capture out_;
  Capture err_;

  pid_t id_ = 0;
  Instant started_;
  /// When the item times out or, once it is being stopped, when its processes are killed.
  std::optional<Instant> deadline_;
  bool stopping_ = false;
  bool timed_out_ = false;
  bool aborted_ = false;
  /// From its start on.
  std::optional<UseWatch> watch_;
  bool hung_up_ = false;
  std::optional<msg::RankFail> failure_;

  std::optional<int> status_;
  msg::Note note_;
};

}  // namespace mesh::worker
