// `wait`, `cancel`, `retry` and `forget`, each over several jobs.
#include <algorithm>

#include "base/units.hpp"
#include "commands/follow.hpp"
#include "input/array.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<std::vector<JobId>> job_ids(const Invocation& call) {
  std::vector<JobId> ids;
  for (const std::string& word : call.arguments.operands) {
    const auto id = parse_job_id(word);
    if (!id) return id.error();
    ids.push_back(*id);
  }
  return ids;
}

Result<msg::JobView> await_job(Client& client, JobId id, Instant deadline) {
  while (true) {
    const Duration left = std::clamp<Duration>(deadline - now() + 1ms, 0ms, longest_poll);
    auto view = view_job(client, {.job = id, .wait_ms = static_cast<std::uint32_t>(to_ms(left))},
                         {.outwait_stale_refusal = true});
    if (!view || has_ended(view->state) || now() >= deadline) return view;
  }
}

Result<Exit> wait(const Invocation& call) {
  const auto timeout_ms = call.arguments.milliseconds("timeout", to_ms(forever));
  if (!timeout_ms) return timeout_ms.error();
  const auto ids = job_ids(call);
  if (!ids) return ids.error();
  const Instant deadline = now() + from_ms(*timeout_ms);
  // A mistyped id must not come to light only after the jobs before it have ended.
  for (std::size_t index = 1; index < ids->size(); ++index) {
    if (const auto view = await_job(call.client, (*ids)[index], {}); !view) return view.error();
  }
  Exit exit = Exit::success;
  for (const JobId id : *ids) {
    const auto view = await_job(call.client, id, deadline);
    if (!view) return view.error();
    if (!has_ended(view->state)) {
      return Error{.fault = Fault::timed_out,
                   .message = fmt::format("job {} is still {} after {}; see `{}`", raw(id),
                                          wire::EnumNameJobState(view->state),
                                          format_duration(from_ms(*timeout_ms)),
                                          call.command_line(fmt::format("explain {}", raw(id))))};
    }
    if (view->state == msg::JobState::done) continue;
    call.console.note(ending_of(*view));
    exit = Exit::failed;
  }
  return exit;
}

/// Empty, which means the whole job, only without --item.
Result<std::vector<Range>> chosen_positions(const Invocation& call, JobId id) {
  if (!call.arguments.has("item")) return std::vector<Range>{};
  const auto job = open_job(call.client, id);
  if (!job) return job.error();
  const auto positions = select_items(call.arguments.text("item"), job->numbering);
  if (!positions) return in_option("item", positions.error());
  return positions->ranges();
}

/// Makes one change and says what it did.
using Change = Result<std::string> (*)(const Invocation&, JobId);

Result<std::string> cancel(const Invocation& call, JobId id) {
  auto positions = chosen_positions(call, id);
  if (!positions) return positions.error();
  const bool whole = positions->empty();
  const std::string reason =
      call.arguments.has("reason") ? call.arguments.text("reason") : "by mesh cancel";
  const auto changed = call.client.ask<msg::JobChanged>(
      msg::CancelJob{.job = id, .positions = std::move(*positions), .reason = reason});
  if (!changed) return changed.error();
  if (changed->items == 0) return fmt::format("job {} had nothing left to cancel", raw(id));
  if (whole) return fmt::format("cancelled job {}", raw(id));
  return fmt::format("cancelled {} of job {}", counted(changed->items, "item"), raw(id));
}

Result<std::string> retry(const Invocation& call, JobId id) {
  auto positions = chosen_positions(call, id);
  if (!positions) return positions.error();
  const auto changed = call.client.ask<msg::JobChanged>(
      msg::RetryJob{.job = id, .positions = std::move(*positions)});
  if (!changed) return changed.error();
  if (changed->items == 0) return fmt::format("job {} has nothing to retry", raw(id));
  return fmt::format("job {} runs {} again; `{}` waits for it", raw(id),
                     counted(changed->items, "item"),
                     call.command_line(fmt::format("wait {}", raw(id))));
}

Result<std::string> forget(const Invocation& call, JobId id) {
  const auto changed = call.client.ask<msg::JobChanged>(msg::ForgetJob{.job = id});
  if (!changed) return changed.error();
  return fmt::format("forgot job {}", raw(id));
}

/// One job's refusal does not spare the others, and the last one is the command's error.
template <Change change>
Result<Exit> change_each(const Invocation& call) {
  const auto ids = job_ids(call);
  if (!ids) return ids.error();
  Result<Exit> outcome = Exit::success;
  for (const JobId id : *ids) {
    const auto said = change(call, id);
    if (said) {
      call.console.note(*said);
      continue;
    }
    if (!outcome) call.console.note(outcome.error().message);
    outcome = said.error();
    if (said.error().fault == Fault::unavailable) break;
  }
  return outcome;
}

Syntax over_jobs(std::string_view name, std::string_view summary, std::vector<Option> options,
                 std::vector<std::string_view> examples) {
  return {name, summary, Operands::many, "ID...", std::move(options), std::move(examples)};
}

}  // namespace

std::vector<Command> job_control_commands() {
  constexpr Option item{"item", "SPEC", "Only these items, such as 7 or 1-10,20"};
  return {
      {over_jobs("wait", "Wait for jobs to end; exit 0 only if every one is done",
                 {{"timeout", "D", "Give up after this long, with exit code 4"}},
                 {"mesh wait 7 8 --timeout 1h"}),
       wait},
      {over_jobs("cancel", "Stop jobs, or some of their items",
                 {item, {"reason", "TEXT", "Why, for `mesh job` to show"}},
                 {"mesh cancel 7", "mesh cancel 7 --item 100-200"}),
       change_each<cancel>},
      {over_jobs("retry", "Run failed and cancelled items again, in the same job", {item},
                 {"mesh retry 7 && mesh wait 7"}),
       change_each<retry>},
      {over_jobs("forget", "Delete jobs that have ended, with their results", {},
                 {"mesh forget 7 8"}),
       change_each<forget>},
  };
}

}  // namespace mesh::cli
