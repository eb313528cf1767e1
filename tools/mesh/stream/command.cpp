// Starts the threads of `mesh stream`, and cancels the job if its client has gone.
#include "stream/command.hpp"

#include <sys/eventfd.h>

#include <thread>

#include "client/open_inputs.hpp"
#include "stream/threads.hpp"

namespace mesh::cli {
namespace {

/// A console serves one thread.
struct StreamLine {
  StreamLine(const Place& place, const ClientSettings& settings)
      : client(place, console, settings) {
    client.set_interruptible(true);
    client.expect_stale();
  }

  Console console{STDERR_FILENO, STDERR_FILENO};
  Client client;
};

Result<Job> open_for_stream(const Invocation& call) {
  const auto id = parse_job_id(call.arguments.operands.front());
  if (!id) return id.error();
  if (call.console.out_is_terminal()) {
    return bad_input(
        "this speaks a binary protocol to a program; use `mesh add` and `mesh logs -f`");
  }
  auto job = open_job(call.client, *id, {.outwait_stale_refusal = true});
  if (!job) return job;
  if (!job->spec.open) {
    return bad_input("job {} takes no more items; submit one that does with --open", raw(*id));
  }
  if (job->spec.keep != msg::Keep::collect) {
    return bad_input("job {} does not keep every result; submit it without --mode", raw(*id));
  }
  return job;
}

/// `cancel` comes before the threads are joined, since it ends their wait for results.
void run_stream_threads(StreamSession& session, Place place, const Job& job,
                        const std::function<void(const std::string& reason)>& cancel) {
  // A member that has answered and then gone was stopped on purpose.
  place.autostart = false;
  const auto stop_on_failure = [&](const Result<>& outcome) {
    if (interrupted()) session.stop({.abandoned = "interrupted"});
    if (!outcome) session.stop({.error = outcome.error()});
  };
  const std::jthread requests([&] {
    StreamLine line(place, feeding_settings);
    stop_on_failure(stream_requests(session, line.client, job.id, STDIN_FILENO));
  });
  const std::jthread results([&] {
    StreamLine line(place, feeding_settings);
    stop_on_failure(stream_results(session, line.client, job));
  });
  StreamLine line(place, {.absence = 0s, .answer = 2s});
  stream_standing(session, line.client, job);
  if (const auto ending = session.ending(); !ending.abandoned.empty()) cancel(ending.abandoned);
}

Result<Exit> stream_job(const Invocation& call) {
  const auto job = open_for_stream(call);
  if (!job) return job.error();
  Descriptor bell(::eventfd(0, EFD_CLOEXEC));
  if (!bell) return system_failure("cannot make an eventfd");
  const InterruptCatcher catcher;
  StreamSession session(STDOUT_FILENO, std::move(bell));
  Result<msg::JobChanged> cancelled;
  run_stream_threads(session, call.client.place(), *job, [&](const std::string& reason) {
    cancelled = call.client.ask<msg::JobChanged>(msg::CancelJob{.job = job->id, .reason = reason});
  });
  const std::string cancel = call.command_line(fmt::format("cancel {}", raw(job->id)));
  if (const auto error = session.ending().error) {
    return Error{.fault = error->fault,
                 .message = fmt::format("{}. Job {} is not cancelled; `{}` ends it", error->message,
                                        raw(job->id), cancel)};
  }
  if (!cancelled) {
    return Error{.fault = cancelled.error().fault,
                 .message = fmt::format("could not cancel job {}: {}; try `{}`", raw(job->id),
                                        cancelled.error().message, cancel)};
  }
  if (session.ending().abandoned.empty()) return Exit::success;
  return interrupted() ? Exit::interrupted : Exit::failed;
}

}  // namespace

Command stream_command() {
  return {{.name = "stream",
           .summary = "Feed an open job from stdin and send its results to stdout, for SDKs",
           .operands = Operands::one,
           .operand_name = "ID",
           .examples = {"mesh stream 7 < requests.bin > answers.bin"}},
          stream_job};
}

}  // namespace mesh::cli
