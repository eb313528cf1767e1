// One run of a service's command, from its start until the last of its processes has gone.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "exec/use_watch.hpp"
#include "service/copy.hpp"

namespace mesh::worker {

/// Nothing here waits, so the permit is kept on time.
class CommandRun {
 public:
  /// `listeners` are those that its port had before the process was started.
  CommandRun(const Copy& copy, pid_t process, std::set<std::uint64_t> listeners, Instant now);

  /// Sends the service's signal, once, and SIGKILL after `grace` unless that is due sooner.
  void stop(Instant now, Duration grace);
  /// Reaps, and takes each step that has become due. Returns when the next one is.
  Instant advance(Instant now);

  /// It takes connections or, with no port, has lasted a moment.
  bool ready() const { return ready_; }
  bool stopping() const { return kill_at_.has_value(); }
  bool over() const { return over_; }
  /// Its own process was still there when its time to stop was up.
  bool killed() const { return killed_; }
  /// Nothing if it was first stopped by `stop`.
  const std::optional<msg::RunnerDown>& down() const { return down_; }

 private:
  void reap(Instant now);
  void keep_permit(Instant now);
  void keep_limit(Instant now);
  void look_for_readiness(Instant now);

  const Copy& copy_;
  pid_t process_;
  std::set<std::uint64_t> earlier_listeners_;
  Instant started_;
  Instant next_look_;
  UseWatch watch_;
  bool ready_ = false;
  std::optional<Instant> kill_at_;
  bool over_ = false;
  bool process_ended_ = false;
  bool killed_ = false;
  std::optional<msg::RunnerDown> down_;
};

}  // namespace mesh::worker
