// `wait`, `cancel`, `hold`, `release`, `retry` and `forget`, each over several jobs.
#include <algorithm>

#include "base/units.hpp"
#include "client/sent_files.hpp"
#include "commands/checkpoint.hpp"
#include "commands/follow.hpp"
#include "commands/job_views.hpp"
#include "commands/modify.hpp"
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

Result<> show_job(const Invocation& call, const msg::JobView& view) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  call.show(job_record(view, *fleet));
  call.console.flush();
  return {};
}

Error still_going(const Invocation& call, const msg::JobView& view, Duration timeout) {
  return {.fault = Fault::timed_out,
          .message = fmt::format("job {} is still {} after {}; see `{}`", raw(view.id),
                                 wire::EnumNameJobState(view.state), format_duration(timeout),
                                 call.command_line(fmt::format("explain {}", raw(view.id))))};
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
  Result<Exit> outcome = Exit::success;
  for (const JobId id : *ids) {
    const auto view = await_job(call.client, id, deadline);
    if (!view) return view.error();
    if (call.wants_json()) {
      if (const auto shown = show_job(call, *view); !shown) return shown.error();
    }
    if (!outcome || view->state == msg::JobState::done) continue;
    if (has_ended(view->state)) {
      call.console.note(ending_of(*view));
      outcome = Exit::failed;
    } else {
      outcome = still_going(call, *view, from_ms(*timeout_ms));
      // JSON has a line for every job, so it goes on to those that were not waited for.
      if (!call.wants_json()) break;
    }
  }
  return outcome;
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

struct Changed {
  std::string note;
  /// How many items it touched, where that is known.
  Value items;
};

/// Makes one change and says what it did.
using Change = Result<Changed> (*)(const Invocation&, JobId);

/// As an open job is between its items.
bool is_cancelled_while_idle(const Invocation& call, JobId id) {
  const auto view = view_job(call.client, {.job = id});
  return view && view->state == msg::JobState::cancelled &&
         view->done + view->failed == view->items;
}

Result<Changed> cancel(const Invocation& call, JobId id) {
  auto positions = chosen_positions(call, id);
  if (!positions) return positions.error();
  const bool whole = positions->empty();
  const std::string reason =
      call.arguments.has("reason") ? call.arguments.text("reason") : "by mesh cancel";
  const auto changed = call.client.ask<msg::JobChanged>(
      msg::CancelJob{.job = id, .positions = std::move(*positions), .reason = reason});
  if (!changed) return changed.error();
  const std::uint64_t items = changed->items;
  if (items == 0 && whole && is_cancelled_while_idle(call, id)) {
    return Changed{fmt::format("job {} is cancelled, with no item left to run", raw(id)), items};
  }
  if (items == 0) return Changed{fmt::format("job {} had nothing left to cancel", raw(id)), items};
  if (whole) return Changed{fmt::format("cancelled job {}", raw(id))};
  return Changed{fmt::format("cancelled {} of job {}", counted(items, "item"), raw(id)), items};
}

/// Returns the new blob, or nothing without --resend.
Result<std::string> resend(const Invocation& call, JobId id) {
  if (!call.arguments.has("resend")) return std::string{};
  const auto job = open_job(call.client, id);
  if (!job) return job.error();
  if (job->spec.send.empty()) {
    if (!job->spec.send_each.empty()) return std::string{};
    return bad_input("job {} has no --send, so there is nothing to resend; leave --resend out",
                     raw(id));
  }
  auto hash = upload_sent_files(call.client, job->spec);
  if (!hash || *hash != job->spec.sent) return hash;
  call.console.note(fmt::format("the sent files of job {} have not changed", raw(id)));
  return std::string{};
}

void warn_of_changed_files(const Invocation& call, JobId id) {
  const auto job = open_job(call.client, id);
  if (!job || job->spec.send.empty()) return;
  const auto hash = hash_of_sent_files(job->spec);
  if (hash && *hash == job->spec.sent) return;
  const std::string again = call.command_line(fmt::format("retry {} --resend", raw(id)));
  call.console.warn(
      hash ? fmt::format("sent files of job {} have changed, and it runs with the old ones; `{}` "
                         "sends them anew",
                         raw(id), again)
           : fmt::format("job {} runs with its files as they were sent; here, {}", raw(id),
                         hash.error().message));
}

Result<Changed> retry(const Invocation& call, JobId id) {
  auto positions = chosen_positions(call, id);
  if (!positions) return positions.error();
  const auto sent = resend(call, id);
  if (!sent) return sent.error();
  const auto changed = call.client.ask<msg::JobChanged>(
      msg::RetryJob{.job = id, .positions = std::move(*positions), .sent = *sent});
  if (!changed) return changed.error();
  if (!sent->empty()) call.console.note(fmt::format("job {} has its files anew", raw(id)));
  if (!call.arguments.has("resend")) warn_of_changed_files(call, id);
  const std::uint64_t items = changed->items;
  if (items == 0) {
    const auto view = view_job(call.client, {.job = id});
    return Changed{fmt::format("job {} has nothing to retry{}", raw(id),
                               view && view->open ? ", and takes items" : ""),
                   items};
  }
  return Changed{
      fmt::format("job {} runs {} again; `{}` waits for it", raw(id), counted(items, "item"),
                  call.command_line(fmt::format("wait {}", raw(id)))),
      items};
}

Result<Changed> hold(const Invocation& call, JobId id) {
  const auto changed = call.client.ask<msg::JobChanged>(msg::HoldJob{.job = id});
  if (!changed) return changed.error();
  return Changed{fmt::format("job {} is held, and starts no items until `{}`", raw(id),
                             call.command_line(fmt::format("release {}", raw(id)))),
                 changed->items};
}

Result<Changed> release(const Invocation& call, JobId id) {
  const auto changed = call.client.ask<msg::JobChanged>(msg::HoldJob{.job = id, .release = true});
  if (!changed) return changed.error();
  return Changed{fmt::format("job {} is released", raw(id)), changed->items};
}

Result<Changed> forget(const Invocation& call, JobId id) {
  const auto changed = call.client.ask<msg::JobChanged>(msg::ForgetJob{.job = id});
  if (!changed) return changed.error();
  return Changed{fmt::format("forgot job {}", raw(id))};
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
      call.confirm(said->note, {{"id", raw(id)}, {"items", said->items}});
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
  options.push_back({"json", "", "Print a line of JSON for each job"});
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
      {over_jobs("hold", "Have jobs start no more items; those that run finish", {},
                 {"mesh hold 7 8"}),
       change_each<hold>},
      {over_jobs("release", "Let jobs that are held go on", {}, {"mesh release 7 8"}),
       change_each<release>},
      {over_jobs("retry", "Run failed and cancelled items again, in the same job",
                 {item, {"resend", "", "Send the files of --send anew, as they are now"}},
                 {"mesh retry 7 && mesh wait 7"}),
       change_each<retry>},
      {over_jobs("forget", "Delete jobs that have ended, with their results", {},
                 {"mesh forget 7 8"}),
       change_each<forget>},
      modify_command(),
      checkpoint_command(),
  };
}

}  // namespace mesh::cli
