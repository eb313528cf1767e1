// Lists what everybody may see of a job, and cuts the quotes from reasons.
#include "api/redaction.hpp"

#include <algorithm>

#include "schema/gang_book.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

/// A reason ends with a quote, if it has one.
void cut_quote(std::string& reason) {
  reason.resize(std::min(reason.size(), reason.find("; it last printed: ")));
}

/// A field that is not copied here is private.
msg::JobSpec public_part(const msg::JobSpec& spec) {
  msg::JobSpec shown{.name = spec.name,
                     .priority = spec.priority,
                     .segments = spec.segments,
                     .endless = spec.endless,
                     .keep = spec.keep,
                     .attempts = spec.attempts,
                     .crash_limit = spec.crash_limit,
                     .item_timeout_ms = spec.item_timeout_ms,
                     .deadline_ms = spec.deadline_ms,
                     .max_fails = spec.max_fails,
                     .max_running = spec.max_running,
                     .grace_ms = spec.grace_ms,
                     .signal = spec.signal,
                     .cpus = spec.cpus,
                     .mem_bytes = spec.mem_bytes,
                     .on = spec.on,
                     .select = spec.select,
                     .gpu_millis = spec.gpu_millis,
                     .gpu_mem_bytes = spec.gpu_mem_bytes,
                     .revision = spec.revision,
                     .forget_after_ms = spec.forget_after_ms,
                     .user = spec.user,
                     .queue = spec.queue,
                     .project = spec.project,
                     .resources = spec.resources,
                     .spread = spec.spread,
                     .pin_cores = spec.pin_cores,
                     .after = spec.after,
                     .hold = spec.hold,
                     .ranks = spec.ranks,
                     .ranks_per_member = spec.ranks_per_member,
                     .checkpoint_every_ms = spec.checkpoint_every_ms,
                     .no_replay = spec.no_replay,
                     .message_log_bytes = spec.message_log_bytes,
                     .open = spec.open};
  for (const msg::Variant& program : spec.programs) {
    shown.programs.push_back({.name = program.name, .arch = program.arch, .form = program.form});
  }
  return shown;
}

void redact(std::vector<msg::Verdict>& verdicts) {
  for (msg::Verdict& verdict : verdicts) {
    cut_quote(verdict.why);
    for (msg::UnsupportedVariant& variant : verdict.unsupported) cut_quote(variant.why);
  }
}

void redact(msg::JobView& job) {
  if (!job.spec.empty()) {
    job.spec = encode(public_part(decode<msg::JobSpec>(job.spec).value_or(msg::JobSpec{}))).copy();
  }
  job.last_results.clear();
  job.first_failures.clear();
  job.picture_trouble.clear();
  for (std::string* reason : {&job.reason, &job.waiting, &job.never}) cut_quote(*reason);
  redact(job.verdicts);
}

void redact(msg::ServiceView& service) {
  for (std::string* reason : {&service.why, &service.lost_state, &service.outcome_failure}) {
    cut_quote(*reason);
  }
  for (msg::LockstepView& group : service.lockstep) {
    cut_quote(group.proposal_why);
    for (msg::LockstepRankView& rank : group.ranks) cut_quote(rank.why);
  }
  redact(service.verdicts);
}

/// A field that is not copied here is private.
msg::GangRecord public_part(const msg::GangRecord& record) {
  msg::GangRecord shown{.job = record.job,
                        .launch = record.launch,
                        .running = record.running,
                        .attempts = record.attempts,
                        .failures = record.failures,
                        .crashes = record.crashes,
                        .checkpoints = record.checkpoints,
                        .checkpoint_ms = record.checkpoint_ms};
  for (const msg::RankRecord& rank : record.ranks) {
    shown.ranks.push_back({.member = rank.member,
                           .incarnation = rank.incarnation,
                           .starts = rank.starts,
                           .crashes = rank.crashes});
  }
  return shown;
}

/// Says whether any was another's.
template <class View>
bool redact_others(std::vector<View>& views, const Caller& reader) {
  bool any = false;
  for (View& view : views) {
    if (reader.owns(view.user)) continue;
    redact(view);
    any = true;
  }
  return any;
}

}  // namespace

Payload redacted(const Payload& answer, const Caller& reader) {
  if (reader.is_root()) return answer;
  if (auto views = answer.as<msg::JobViews>()) {
    return redact_others(views->jobs, reader) ? Payload{*views} : answer;
  }
  if (auto views = answer.as<msg::ServiceViews>()) {
    return redact_others(views->services, reader) ? Payload{*views} : answer;
  }
  if (auto gang = answer.as<msg::GangState>(); gang && !reader.owns(gang->user)) {
    for (msg::GangRecord& record : gang->record) record = public_part(record);
    return *gang;
  }
  // A decision outlives its service, and with that the knowledge of whose it was.
  if (auto log = answer.as<msg::Decisions>(); log && !reader.holds_keys()) {
    for (msg::Decision& decision : log->decisions) cut_quote(decision.text);
    return *log;
  }
  return answer;
}

}  // namespace mesh
