// Applies results, losses, cancels and retries to one job.
#include "jobs/job.hpp"

#include <algorithm>

#include "exec/numbering.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/runs.hpp"
#include "jobs/settings.hpp"
#include "jobs/spec.hpp"

namespace mesh {
namespace {

using msg::JobState;

constexpr std::size_t reason_bytes = 500;

/// `modify` may lower the limit below the count of attempts.
bool is_last_attempt(std::uint32_t attempt, std::uint32_t round, std::uint32_t limit) {
  return round == 0 ? attempt >= limit : attempt % limit == 0;
}

}  // namespace

Job::Job(JobId id, const msg::JobSpec& spec, Bytes encoded)
    : id_(id),
      spec_(std::move(encoded)),
      key_(spec.key),
      summary_(summary_of(spec)),
      endless_(spec.endless),
      is_gang_(spec.ranks > 0),
      is_open_(spec.open),
      most_items_(Numbering{spec.segments}.count()),
      items_(is_open_ ? 0 : most_items_),
      keep_(spec.keep),
      origin_(spec.origin) {
  follow(spec);
  if (!spec.image.empty()) picture_.push_back({.sum = {{}}});
  if (spec.programs.size() < 2) return;
  for (const msg::Variant& variant : spec.programs) variants_.push_back(variant.name);
}

bool Job::restore(const msg::Row& row) {
  if (row.key.space() == msg::Space::job_items) {
    const auto span = decode<msg::ItemSpan>(row.value);
    if (!span) return false;
    states_.set(span->range,
                {span->status, span->round, span->tries, span->crashes, span->unfetched});
    return true;
  }
  if (row.key == job_rows::picture(id_)) {
    auto picture = decode<msg::PictureRecord>(row.value);
    if (!picture || picture->sum.size() != 1) return false;
    picture_ = {std::move(*picture)};
    return true;
  }
  if (const MemberId member{row.key.b()}; member != MemberId::none) {
    const auto done = decode<msg::JobCounter>(row.value);
    if (done) done_by_[{member, static_cast<std::uint32_t>(row.key.c())}] = done->value;
    return done.has_value();
  }
  auto record = decode<msg::JobRecord>(row.value);
  if (record) record_ = std::move(*record);
  if (is_open_) items_ = record_.added;
  return record.has_value();
}

std::uint64_t Job::weight() const {
  // It is stored, so it must not depend on the build. A gang's books have an entry for each rank.
  constexpr std::uint64_t bytes_for_job = 1024;
  constexpr std::uint64_t bytes_for_row = 128;
  constexpr std::uint64_t bytes_for_rank = 256;
  return bytes_for_job + spec_.size() + (states_.pieces() + done_by_.size()) * bytes_for_row +
         record_.first_failures.size() * reason_bytes + (is_gang_ ? items_ * bytes_for_rank : 0);
}

msg::JobOpened Job::submit(const msg::JobSpec& spec, std::vector<msg::After> awaits,
                           BlobBook& blobs, Applying& applying) {
  name_inputs(spec, blobs, applying);
  record_.held = spec.hold;
  record_.awaits = std::move(awaits);
  record_.submitted_ms = record_.opened_ms = applying.wall_ms;
  applying.changes.push_back({.key = job_rows::spec(id_), .value = spec_});
  conclude(applying);
  msg::JobOpened news = opened();
  add_open(all(), news);
  return news;
}

msg::JobAdvanced Job::record(MemberId member, msg::LeaseResults results, BlobBook& blobs,
                             Applying& applying) {
  msg::JobAdvanced advanced{.job = id_, .lease = results.lease, .member = member};
  // Its own actor counts its losses, and gives it its results.
  if (is_gang_) results = {};
  const std::uint64_t blobs_before = blobs.count();
  std::map<std::uint32_t, std::uint64_t> done;
  for (msg::PackedRun& packed : results.runs) {
    if (!is_sound(packed) || head_of(packed).range.end() > items_) continue;
    msg::Run& run = packed.run.front();
    run.member = member;
    const std::uint32_t variant = run.variant < variants_.size() ? run.variant : 0;
    const std::uint64_t done_before = record_.done;
    take_run(packed, advanced, blobs, applying);
    if (record_.done > done_before) done[variant] += record_.done - done_before;
  }
  for (const Range& lost : results.lost) take_loss(overlap(lost, all()), advanced, applying);
  for (const auto& [variant, count] : done) {
    applying.put(job_rows::done_by(id_, member, variant),
                 msg::JobCounter{.value = done_by_[{member, variant}] += count});
  }
  if (!done.empty()) ++record_.version;
  const bool finished = open_items() == 0 && !is_unclosed();
  if (!over() && !finished && blobs.count() > std::max(blobs_before, blobs.limit())) {
    close(JobState::failed, too_many_blobs(blobs.limit()), applying);
  }
  conclude(applying);
  advanced.over = over();
  return advanced;
}

void Job::take_run(const msg::PackedRun& packed, msg::JobAdvanced& advanced, BlobBook& blobs,
                   Applying& applying) {
  const msg::Run& run = head_of(packed);
  const RangeSet failed = failures_in(run);
  for (const Span& span : states_.in(run.range)) {
    if (span.state.status != ItemStatus::open) {
      record_.dupes += length(span.range);
      continue;
    }
    // After a retry the count of attempts goes on, to the next multiple of the limit.
    const bool repeated = run.attempt <= span.state.tries;
    const bool last_attempt =
        !repeated && is_last_attempt(run.attempt, span.state.round, attempts_);
    if (!repeated) advanced.quick_failures += quick_failures_in(run, span.range);
    const RangeSet again = last_attempt ? RangeSet{} : failed.within(span.range);
    ItemState tried = span.state;
    tried.tries = std::max(tried.tries, run.attempt);
    for (const Range range : again) {
      (repeated ? record_.dupes : record_.retried) += length(range);
      set(range, tried, applying);
      advanced.again.emplace_back(range, tried.tries + 1);
    }
    if (again.empty() && span.range == run.range) {
      settle(packed, span.state, advanced, blobs, applying);
      return;
    }
    RangeSet standing{span.range};
    standing.erase(again);
    for (const Range range : standing) {
      settle(slice(packed, range), span.state, advanced, blobs, applying);
    }
  }
}

void Job::settle(const msg::PackedRun& packed, const ItemState& before, msg::JobAdvanced& advanced,
                 BlobBook& blobs, Applying& applying) {
  const msg::Run& run = head_of(packed);
  const RangeSet failed = failures_in(run);
  set(run.range, {.status = ItemStatus::done, .round = before.round}, applying);
  for (const Range range : failed) {
    set(range, {ItemStatus::failed, before.round, run.attempt, 0}, applying);
  }
  record_.done += length(run.range) - failed.count();
  advanced.successes += length(run.range) - failed.count();
  record_.failed += failed.count();
  record_.recent_fails += failed.count();
  remember(packed);
  advanced.settled.push_back(run.range);
  if (!run.notes.empty()) name_outputs(run, blobs, applying);
  if (!has_image() || failed.empty()) {
    store(packed, before.round, applying);
    return;
  }
  // Rows of successes can go once they are folded, so failures get rows of their own.
  RangeSet succeeded{run.range};
  succeeded.erase(failed);
  for (const RangeSet& part : {failed, succeeded}) {
    for (const Range range : part) store(slice(packed, range), before.round, applying);
  }
}

void Job::store(const msg::PackedRun& packed, std::uint32_t round, Applying& applying) const {
  const msg::Run& run = head_of(packed);
  if (packed.values.empty() && run.notes.empty()) return;
  applying.changes.push_back(
      {.key = job_rows::run(id_, round, run.range.end()), .value = stored_row_of(packed)});
}

void Job::take_loss(const Range& range, msg::JobAdvanced& advanced, Applying& applying) {
  for (Span span : states_.in(range)) {
    if (span.state.status != ItemStatus::open) continue;
    if (++span.state.crashes >= crash_limit_) {
      record_.recent_fails += length(span.range);
      fail_unrun(span,
                 fmt::format("the member or the worker that ran it was lost (--crash-limit {})",
                             crash_limit_),
                 advanced, applying);
    } else {
      record_.retried += length(span.range);
      set(span.range, span.state, applying);
      advanced.again.emplace_back(span.range, span.state.tries + 1);
    }
  }
}

void Job::fail_unrun(const Span& span, const std::string& why, msg::JobAdvanced& advanced,
                     Applying& applying) {
  set(span.range, {ItemStatus::failed, span.state.round, span.state.tries, 0}, applying);
  record_.failed += length(span.range);
  remember({.position = span.range.first(), .member = advanced.member, .failed = true, .why = why});
  advanced.settled.push_back(span.range);
  const msg::Run run{
      .range = span.range, .member = advanced.member, .attempt = span.state.tries, .sparse = true};
  applying.put(job_rows::run(id_, span.state.round, span.range.end()),
               msg::StoredRun{.run = {pack(run)}, .why = why});
}

void Job::remember(const msg::PackedRun& packed) {
  const msg::Run& run = head_of(packed);
  const auto outcome = [&](std::uint64_t position) {
    return msg::Outcome{
        .position = position, .member = run.member, .value = value_at(packed, position)};
  };
  for (const auto& note : run.notes) {
    if (!note.failed) continue;
    msg::Outcome failure = outcome(note.position);
    failure.failed = true;
    failure.why = note.why;
    remember(std::move(failure));
  }
  const RangeSet failed = failures_in(run);
  const std::size_t count = count_of_values(packed);
  for (auto i = count - std::min(count, job_settings.last_results); i < count; ++i) {
    const std::uint64_t position = run.sparse ? run.positions[i] : run.range.first() + i;
    if (!failed.contains(position)) remember(outcome(position));
  }
}

void Job::remember(msg::Outcome outcome) {
  outcome.why = shortened(std::move(outcome.why), reason_bytes);
  if (outcome.failed && record_.first_failures.size() < job_settings.first_failures) {
    record_.first_failures.push_back(outcome);
  }
  auto& last = record_.last_results;
  if (last.size() >= job_settings.last_results) last.erase(last.begin());
  last.push_back(std::move(outcome));
}

msg::JobAdvanced Job::cancel(const RangeSet& items, Applying& applying) {
  msg::JobAdvanced advanced{.job = id_};
  for (const Range range : items.within(all())) {
    for (const Span& span : states_.in(range)) {
      if (span.state.status == ItemStatus::open) fail_unrun(span, "cancelled", advanced, applying);
    }
  }
  conclude(applying);
  advanced.over = over();
  return advanced;
}

msg::JobAdvanced Job::end(JobState state, const std::string& reason, Applying& applying) {
  if (!over()) close(state, reason, applying);
  conclude(applying);
  return {.job = id_, .over = true};
}

msg::JobOpened Job::retry(const RangeSet& items, std::vector<msg::After> awaits,
                          Applying& applying) {
  std::vector<Span> chosen;
  for (const Range range : items.within(all())) {
    for (const Span& span : states_.in(range)) {
      const ItemStatus status = span.state.status;
      if (status == ItemStatus::failed || (status == ItemStatus::open && over())) {
        chosen.push_back(span);
      }
    }
  }
  if (chosen.empty() && !was_stopped_idle()) return opened();
  if (over()) {
    // What the job never came to, and is not asked for now, stays cancelled.
    RangeSet others{all()};
    others.erase(items);
    cancel(others, applying);
    reopen(applying);
    record_.awaits = std::move(awaits);
  }
  ++record_.opening;
  record_.recent_fails = 0;
  const auto is_retried = [&](const auto& outcome) { return items.contains(outcome.position); };
  std::erase_if(record_.first_failures, is_retried);
  msg::JobOpened news = opened();
  for (const Span& span : chosen) {
    if (span.state.status == ItemStatus::failed) {
      set(span.range, {ItemStatus::open, span.state.round + 1, span.state.tries, 0}, applying);
      record_.failed -= length(span.range);
      record_.retried += length(span.range);
    }
    add_open(span.range, news);
  }
  conclude(applying);
  return news;
}

bool Job::was_stopped_idle() const {
  if (!is_open_) return items_ == 0 && record_.state == JobState::cancelled;
  return over() && record_.state != JobState::done && record_.done == items_;
}

void Job::reopen(const Applying& applying) {
  record_.state = JobState::running;
  record_.reason.clear();
  record_.opened_ms = applying.wall_ms;
}

void Job::forget(BlobBook& blobs, Applying& applying) const {
  for (const msg::NamerSort sort : {msg::NamerSort::job, msg::NamerSort::sum}) {
    blobs.name_only({sort, raw(id_)}, {}, applying);
  }
  using msg::Space;
  for (const Space space :
       {Space::job_specs, Space::jobs, Space::job_items, Space::job_runs, Space::job_inputs}) {
    applying.erase({space, raw(id_), 0, 0}, {space, raw(id_), UINT64_MAX, UINT64_MAX});
  }
}

void Job::set(const Range& range, const ItemState& state, Applying& applying) {
  const Range changed = states_.set(range, state);
  applying.erase(job_rows::span(id_, changed.first()), job_rows::span(id_, changed.end() - 1));
  for (const auto& [items, now] : states_.in(changed)) {
    if (now == ItemState{}) continue;
    applying.put(job_rows::span(id_, items.first()), msg::ItemSpan{.range = items,
                                                                   .status = now.status,
                                                                   .round = now.round,
                                                                   .tries = now.tries,
                                                                   .crashes = now.crashes,
                                                                   .unfetched = now.unfetched});
  }
}

void Job::close(JobState state, const std::string& reason, const Applying& applying) {
  record_.state = state;
  record_.reason = shortened(reason, reason_bytes);
  record_.ended_ms = applying.wall_ms;
  record_.elapsed_ms += open_ms(applying.wall_ms);
  record_.held = false;
}

void Job::conclude(Applying& applying) {
  // A job of no items still takes its turn, since others may come after it.
  if (!over() && !is_unclosed() && open_items() == 0 && (items_ > 0 || !held_back())) {
    close(record_.failed == 0 ? JobState::done : JobState::failed, {}, applying);
  }
  if (!over() && max_fails_ != 0 && record_.recent_fails >= max_fails_) {
    close(JobState::failed, fmt::format("stopped at --max-fails {}", max_fails_), applying);
  }
  applying.put(job_rows::record(id_), record_);
}

msg::JobOpened Job::opened() const {
  return {.job = id_,
          .spec = spec_,
          .opening = record_.opening,
          .opened_ms = record_.opened_ms,
          .held = held_back()};
}

void Job::add_open(const Range& range, msg::JobOpened& opened) const {
  for (const auto& [items, state] : states_.in(range)) {
    if (state.status == ItemStatus::open) opened.items.emplace_back(items, state.tries + 1);
  }
}

msg::JobOpened Job::inherited() const {
  msg::JobOpened news = opened();
  news.inherited = true;
  add_open(all(), news);
  return news;
}

}  // namespace mesh
