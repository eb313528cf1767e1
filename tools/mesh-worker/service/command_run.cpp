// Watches a command's processes, and stops them when asked or when the permit runs out.
#include "service/command_run.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "exec/processes.hpp"
#include "exec/worker_meter.hpp"
#include "service/listeners.hpp"

namespace mesh::worker {
namespace {

/// A command with no port that has lasted this long did not merely fail to start.
constexpr Duration settling_time = 100ms;
/// A port that was taken already may be another's, in which case the command soon says so and ends.
constexpr Duration taken_port_time = 1s;
/// The leader allows for this much after a permit, before it starts the service elsewhere.
constexpr Duration longest_fenced_grace = 1s;
/// A look costs the kernel a walk through its table of sockets, so they thin out.
constexpr Duration shortest_look_period = 5ms;
constexpr Duration longest_look_period = 250ms;
/// A process may have forked between being listed and being killed.
constexpr Duration kill_period = 10ms;

}  // namespace

CommandRun::CommandRun(const Copy& copy, pid_t process, std::set<std::uint64_t> listeners,
                       Instant now)
    : copy_(copy),
      process_(process),
      earlier_listeners_(std::move(listeners)),
      started_(now),
      next_look_(now + (copy.spec().port == 0 ? settling_time : shortest_look_period)),
      watch_(copy.memory.use, process, UseWatch::Purpose::limit, now) {}

void CommandRun::stop(Instant now, Duration grace) {
  if (!kill_at_ && grace > 0s) signal_descendants(copy_.work().signal);
  kill_at_ = std::min(kill_at_.value_or(Instant::max()), now + grace);
}

Instant CommandRun::advance(Instant now) {
  reap(now);
  keep_limit(now);
  if (over_) return Instant::max();
  keep_permit(now);
  const Instant permit = copy_.permit();
  const Instant next = std::min(permit > now ? permit : Instant::max(), watch_.due());
  if (kill_at_) {
    if (now < *kill_at_) return std::min(next, *kill_at_);
    killed_ = killed_ || !process_ended_;
    signal_descendants(SIGKILL);
    return now + kill_period;
  }
  if (!ready_ && now >= next_look_) look_for_readiness(now);
  return ready_ ? next : std::min(next, next_look_);
}

void CommandRun::reap(Instant now) {
  int status = 0;
  pid_t reaped = 0;
  bool ended = false;
  while ((reaped = ::waitpid(-1, &status, WNOHANG)) > 0) {
    process_ended_ = process_ended_ || reaped == process_;
    if (reaped != process_ || stopping()) continue;
    ended = true;
    down_ = msg::RunnerDown{.why = describe_ending(status)};
  }
  over_ = reaped < 0;
  if (!ended || over_) return;
  if (down_->why == describe_ending(0)) {
    down_->why += ", and it left processes behind; a service must stay in the foreground";
  }
  stop(now, from_ms(copy_.work().grace_ms));
}

void CommandRun::keep_limit(Instant now) {
  if (!(over_ ? watch_.conclude() : watch_.advance(now))) return;
  if (down_ ? !down_->fenced : !stopping()) {
    down_ = msg::RunnerDown{.why = out_of_memory_words(copy_.work().mem_bytes)};
  }
  if (!over_) stop(now, 0s);
}

void CommandRun::keep_permit(Instant now) {
  const Instant permit = copy_.permit();
  if (now < permit) return;
  if (!stopping()) down_ = msg::RunnerDown{.why = "its permit ran out", .fenced = true};
  stop(permit, std::min(from_ms(copy_.work().grace_ms), longest_fenced_grace));
}

void CommandRun::look_for_readiness(Instant now) {
  const Duration age = now - started_;
  next_look_ = now + std::clamp(age / 4, shortest_look_period, longest_look_period);
  const std::uint16_t port = copy_.spec().port;
  if (port == 0) {
    ready_ = true;
    return;
  }
  const std::set<std::uint64_t> listeners = listeners_on(port);
  ready_ = std::any_of(listeners.begin(), listeners.end(), [&](std::uint64_t inode) {
    return !earlier_listeners_.contains(inode) || age >= taken_port_time;
  });
}

}  // namespace mesh::worker
