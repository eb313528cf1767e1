// Finds the member that runs a job's terminal, and says how the session ended.
#include "commands/interactive.hpp"

#include <algorithm>
#include <csignal>

#include "client/terminal_session.hpp"
#include "commands/follow.hpp"
#include "commands/homecoming.hpp"
#include "exec/terminal_settings.hpp"

namespace mesh::cli {
namespace {

using Cause = SessionEnd::Cause;

struct AttendSettings {
  /// Between looks at a waiting job. It doubles, so that a free slot is found at once.
  static constexpr Duration first_look = 5ms;
  static constexpr Duration slowest_look = 250ms;
  /// A shorter wait is the ordinary start of a job.
  static constexpr Duration notable_wait = 1s;
  /// Keeps stderr to a screenful.
  static constexpr int named_waits = 8;
  /// For the result of an item that is no longer on its member, and may have none.
  static constexpr Duration result_patience = 5s;
};

/// Only the first counts, since a second interrupt would end the process before it has cancelled.
void interrupt_once(int signal) {
  std::signal(signal, SIG_IGN);
  if (!interrupted()) std::raise(SIGINT);
}

class Attendance {
 public:
  Attendance(const Invocation& call, const Job& job) : call_(call), job_(job) {}

  Result<Exit> run() {
    std::signal(SIGHUP, interrupt_once);
    call_.client.set_interruptible(true);
    const auto found = await_item();
    call_.client.set_interruptible(false);
    if (interrupted()) return cancel("interrupted", Exit::interrupted);
    if (!found) return cancel(found.error());
    if (!*found) return conclude(Cause::absent);

    std::signal(SIGHUP, SIG_IGN);
    const SessionEnd end = run_terminal_session(call_.client.place(), **found);
    switch (end.cause) {
      case Cause::hung_up:
        return cancel("its client hung up", Exit::interrupted);
      case Cause::terminated:
        return cancel("interrupted", Exit::interrupted);
      case Cause::unreachable:
        return cancel(unavailable("the terminal of job {} is lost: {}", raw(job_.id), end.why));
      default:
        return conclude(end.cause);
    }
  }

 private:
  Result<msg::JobView> view(Duration wait = {}) {
    return view_job(
        call_.client,
        {.job = job_.id, .detail = true, .wait_ms = static_cast<std::uint32_t>(to_ms(wait))},
        {.outwait_stale_refusal = true});
  }

  Result<msg::TerminalReply> ask(msg::TerminalStep step, MemberId member = MemberId::none,
                                 std::uint64_t start = 0) {
    return call_.client.ask<msg::TerminalReply>(
        msg::TerminalRequest{
            .job = job_.id, .terminal = job_.spec.terminal, .step = step, .start = start},
        {.member = member});
  }

  /// Nothing if the job ends first.
  Result<std::optional<Attachment>> await_item() {
    for (Duration pause = AttendSettings::first_look; !interrupted();
         pause = std::min(2 * pause, AttendSettings::slowest_look)) {
      if (const auto known = ask(msg::TerminalStep::wait); !known) return known.error();
      const auto seen = view();
      if (!seen) return seen.error();
      if (has_ended(seen->state)) break;
      for (const msg::RunningItem& item : seen->running) {
        const auto greeted = ask(msg::TerminalStep::greet, item.member());
        if (!greeted && greeted.error().fault != Fault::unavailable) return greeted.error();
        if (!greeted || greeted->state != msg::TerminalState::open) continue;
        // From a client's folder, the session's own connections may lead to another member.
        const auto told = ask(msg::TerminalStep::wait, MemberId::none, greeted->start);
        if (!told) return told.error();
        return std::optional{Attachment{
            .member = item.member(),
            .request = {.job = job_.id, .terminal = job_.spec.terminal, .start = greeted->start},
            .grace = from_ms(job_.spec.grace_ms)}};
      }
      tell_wait(seen->waiting);
      nap(pause);
    }
    return std::optional<Attachment>{};
  }

  void tell_wait(const std::string& why) {
    if (why.empty() || now() - began_ < AttendSettings::notable_wait) return;
    if (why == told_ || ++waits_ > AttendSettings::named_waits) return;
    told_ = why;
    call_.console.note(fmt::format("job {} waits: {}", raw(job_.id), why));
  }

  Result<Exit> conclude(Cause cause) {
    const Duration patience =
        cause == Cause::ended ? terminal_settings.patience : AttendSettings::result_patience;
    auto seen = view();
    for (const Instant deadline = now() + patience;
         cause != Cause::stopped && now() < deadline && seen && !has_ended(seen->state);) {
      seen = view(longest_poll);
    }
    if (!seen) return cancel(seen.error());
    if (has_ended(seen->state)) return exit_of(*seen);
    const char* fate = cause == Cause::stopped ? "was stopped on its member" : "was lost";
    return cancel(fmt::format("its item {}", seen->preempted > 0 ? "was preempted" : fate),
                  Exit::failed);
  }

  Result<> bring_files() {
    const auto out = out_of_run(call_, job_);
    if (!out) return out.error();
    if (!*out) return {};
    Homecoming files(call_, job_, **out);
    ResultReader results(call_.client, job_.id, job_.positions(), Order::standing);
    while (!results.finished()) {
      const auto page = results.next();
      if (!page) return page.error();
      if (auto taken = files.take(*page); !taken) return taken;
    }
    files.conclude_run();
    if (files.tally().unread_items == 0) return {};
    return failure("the files of job {} are out of reach; try `{}` later", raw(job_.id),
                   call_.command_line(fmt::format("fetch {}", raw(job_.id))));
  }

  Result<Exit> exit_of(const msg::JobView& ended) {
    const bool settled = ended.state == msg::JobState::done || ended.state == msg::JobState::failed;
    if (!settled || ended.last_results.empty()) return failure("{}", ending_of(ended));
    if (const auto brought = bring_files(); !brought) return brought.error();
    const msg::Outcome& outcome = ended.last_results.back();
    if (!outcome.failed) return Exit::success;
    if (outcome.why != fmt::format("exit code {}", outcome.value)) {
      call_.console.note(fmt::format("job {} failed: {}", raw(job_.id), outcome.why));
    }
    return outcome.value > 0 && outcome.value <= UINT8_MAX ? static_cast<Exit>(outcome.value)
                                                           : Exit::failed;
  }

  Result<Exit> cancel(const std::string& reason, Exit exit) {
    const auto changed =
        call_.client.ask<msg::JobChanged>(msg::CancelJob{.job = job_.id, .reason = reason});
    call_.console.note(changed ? fmt::format("cancelled job {}: {}", raw(job_.id), reason)
                               : fmt::format("could not cancel job {} ({}): {}; it ends by itself",
                                             raw(job_.id), reason, changed.error().message));
    return exit;
  }

  Error cancel(const Error& error) {
    static_cast<void>(cancel("its client gave up", Exit::failed));
    return error;
  }

  const Invocation& call_;
  const Job& job_;
  Instant began_ = now();
  std::string told_;
  int waits_ = 0;
};

}  // namespace

Result<Exit> attend_job(const Invocation& call, const Job& job) {
  return Attendance(call, job).run();
}

}  // namespace mesh::cli
