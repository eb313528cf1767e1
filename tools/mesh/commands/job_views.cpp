// `jobs`, `job` and `explain`: how jobs stand, and why.
#include "commands/job_views.hpp"

#include <algorithm>
#include <cmath>

#include "client/fleet.hpp"
#include "commands/follow.hpp"
#include "commands/gang_view.hpp"
#include "commands/job_list.hpp"
#include "commands/job_needs.hpp"
#include "commands/scores.hpp"
#include "commands/services.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

double seconds(std::uint64_t amount, double per_second) {
  return static_cast<double>(amount) / per_second;
}

/// An endless job has no total, and so no count of what is left.
Value unless_endless(const msg::JobView& view, std::uint64_t count) {
  return view.endless ? Value{} : Value{count};
}

/// Most jobs have none, and the table then leaves it out.
Field count_if_any(const std::string& name, std::uint64_t count) {
  return {name, count, count == 0 ? "" : std::to_string(count)};
}

Field time_used(const std::string& name, std::uint64_t time_us) {
  return {name, seconds(time_us, 1e6),
          time_us == 0 ? std::optional<std::string>{""} : std::nullopt};
}

Field progress_of(const msg::JobView& view) {
  if (view.endless) return {"progress", {}, "endless"};
  if (view.open && view.items == 0) return {"progress", 0.0, "open"};
  const double part = view.items == 0 ? 1
                                      : static_cast<double>(view.done + view.failed) /
                                            static_cast<double>(view.items);
  return {"progress", part, view.open ? "open" : fmt::format("{}%", std::floor(100 * part))};
}

Field variants_of(const msg::Share& share) {
  Records variants;
  std::vector<std::string> texts;
  for (const msg::VariantShare& variant : share.variants) {
    variants.push_back({{"variant", variant.name},
                        {"done", variant.done},
                        {"leased", variant.leased},
                        {"rate", variant.rate}});
    texts.push_back(
        fmt::format("{} {} at {}", variant.name, variant.done, format_rate(variant.rate)));
  }
  return {"variants", std::move(variants), joined(texts)};
}

Records shares_of(const msg::JobView& view, const Fleet& fleet) {
  const bool has_variants = std::any_of(view.shares.begin(), view.shares.end(),
                                        [](const auto& one) { return !one.variants.empty(); });
  Records shares;
  for (const msg::Share& share : view.shares) {
    shares.push_back({{"member", fleet.name_of(share.member)},
                      {"done", share.done},
                      {"leased", share.leased},
                      {"rate", share.rate, format_rate(share.rate)}});
    if (has_variants) shares.back().push_back(variants_of(share));
  }
  return shares;
}

Records outcomes_of(const std::vector<msg::Outcome>& outcomes, const Job& job, const Fleet& fleet) {
  Records records;
  for (const msg::Outcome& outcome : outcomes) {
    if (outcome.position >= job.numbering.count()) continue;
    records.push_back({{"item", job.numbering.number_at(outcome.position)},
                       {"status", std::string{outcome.failed ? "failed" : "ok"}},
                       {"result", outcome.value},
                       {"member", fleet.name_of(outcome.member)},
                       {"why", outcome.why}});
  }
  return records;
}

using Describe = Record (*)(const Job&, const Fleet&);

Result<Record> with_gang(Record record, Client& client, const Job& job, const Fleet& fleet) {
  if (job.spec.ranks == 0) return record;
  const auto gang = gang_record(client, job, fleet);
  if (!gang) return gang.error();
  record.insert(record.end(), gang->begin(), gang->end());
  return record;
}

Result<Exit> show_one(const Invocation& call, Describe describe, bool counts_blobs = false) {
  const auto id = parse_job_id(call.arguments.operands.front());
  if (!id) return id.error();
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  const auto job = counts_blobs ? open_counted_job(call.client, *id) : open_job(call.client, *id);
  if (!job) return job.error();
  auto record = with_gang(describe(*job, *fleet), call.client, *job, *fleet);
  if (!record) return record.error();
  call.show(std::move(*record));
  return Exit::success;
}

Record in_detail(const Job& job, const Fleet& fleet) {
  Record record = job_record(job.view, fleet);
  record.push_back({"mode", std::string{wire::EnumNameKeep(job.spec.keep)}});
  for (Field& field : needs_record(job.spec)) record.push_back(std::move(field));
  record.push_back({"cwd", job.spec.cwd});
  record.push_back({"key", job.spec.key});
  const std::uint64_t kept_ms = job.spec.forget_after_ms;
  record.push_back({"forget_after_s", kept_ms == 0 ? Value{} : Value{seconds(kept_ms, 1e3)}});
  record.push_back(count_if_any("blobs", job.view.blobs));
  record.push_back(count_if_any("degraded_blobs", job.view.degraded_blobs));
  record.push_back({"scores", scores_of(job.view.verdicts, fleet)});
  record.push_back({"last_results", outcomes_of(job.view.last_results, job, fleet)});
  record.push_back({"first_failures", outcomes_of(job.view.first_failures, job, fleet)});
  return record;
}

Record explanation(const Job& job, const Fleet& fleet) {
  const msg::JobView& view = job.view;
  std::string summary = (view.waiting.starts_with("waits ") ? "it " : "it waits: ") + view.waiting;
  if (has_ended(view.state)) {
    summary = ending_of(view);
  } else if (view.waiting.empty()) {
    summary = counted(view.leased, view.ranks == 0 ? "item" : "rank") + " leased to members";
  }
  return {{"id", raw(view.id)},
          {"state", std::string{wire::EnumNameJobState(view.state)}},
          {"summary", summary},
          {"waiting", view.waiting, ""},
          {"reason", view.reason, ""},
          {"user", view.user},
          {"queue", view.queue},
          {"project", view.project},
          {"never", view.never},
          {"advice_trouble", view.advice_trouble},
          count_if_any("preempted", view.preempted),
          {"scores", scores_of(view.verdicts, fleet)},
          {"first_failures", outcomes_of(view.first_failures, job, fleet)}};
}

Result<Exit> explain(const Invocation& call) {
  return names_a_service(call) ? explain_service(call) : show_one(call, explanation);
}

}  // namespace

Record job_record(const msg::JobView& view, const Fleet& fleet) {
  return {{"id", raw(view.id)},
          {"name", view.name},
          {"command", view.summary},
          {"state", std::string{wire::EnumNameJobState(view.state)}},
          {"reason", view.reason},
          {"waiting", view.waiting},
          {"never", view.never},
          {"user", view.user},
          {"queue", view.queue},
          {"project", view.project},
          {"priority", std::int64_t{view.priority}},
          progress_of(view),
          {"ranks", view.ranks == 0 ? Value{} : Value{std::uint64_t{view.ranks}}},
          {"open", view.open, view.open ? "yes" : ""},
          {"items", unless_endless(view, view.items)},
          {"done", view.done},
          {"failed", view.failed},
          {"leased", view.leased},
          {"queued", unless_endless(view, view.queued)},
          {"dupes", view.dupes},
          {"retried", view.retried},
          count_if_any("unfetched", view.unfetched),
          {"stolen", view.stolen < 0 ? Value{} : Value{view.stolen}},
          count_if_any("preempted", view.preempted),
          {"rate", view.rate, has_ended(view.state) ? "" : format_rate(view.rate)},
          {"eta_s", view.eta_s < 0 ? Value{} : Value{view.eta_s}},
          {"elapsed_s", seconds(view.elapsed_ms, 1e3)},
          {"submitted_ms", view.submitted_ms, ""},
          time_used("cpu_s", view.cpu_us),
          time_used("gpu_s", view.gpu_us),
          time_used("wall_s", view.wall_us),
          {"peak_rss_bytes", view.peak_rss_bytes == 0 ? Value{} : Value{view.peak_rss_bytes}},
          {"shares", shares_of(view, fleet)},
          {"picture_due", view.picture_due, view.picture_due ? "yes" : ""},
          {"picture_trouble", view.picture_trouble}};
}

Result<Record> job_in_detail(Client& client, const Job& job, const Fleet& fleet) {
  return with_gang(in_detail(job, fleet), client, job, fleet);
}

std::vector<Command> job_view_commands() {
  return {
      jobs_command(),
      {{.name = "job",
        .summary = "Show a job's progress, shares, scores and latest results",
        .operands = Operands::one,
        .operand_name = "ID",
        .options = {json_option},
        .examples = {"mesh job 7"}},
       [](const Invocation& call) { return show_one(call, in_detail, true); }},
      {{.name = "explain",
        .summary = "Say why a job or a service waits, or why it runs where it does",
        .operands = Operands::one,
        .operand_name = "ID|SERVICE",
        .options = {json_option},
        .examples = {"mesh explain 7", "mesh explain counter"}},
       explain},
  };
}

}  // namespace mesh::cli
