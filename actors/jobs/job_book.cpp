// The job book's commands, and its rebuilding from rows.
#include "jobs/job_book.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "jobs/book_settings.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/losses.hpp"
#include "jobs/settings.hpp"
#include "jobs/spec.hpp"
#include "policy/admission.hpp"

namespace mesh {
namespace {

/// A retry of a job that has ended is new work for its queue.
bool is_new_work(const Job& job) {
  return job.over() && job.record().state != msg::JobState::done;
}

Error no_single_ranks(JobId job, std::string_view command) {
  return bad_input("job {0} is a gang, whose ranks run together; use `mesh {1} {0}` without --item",
                   raw(job), command);
}

Result<msg::JobSpec> as_admitted_now(const msg::Policy& policy, const Job& job) {
  msg::JobSpec before = job.spec();
  before.queue = job.tenant().queue;
  auto taken = admit(policy, before);
  if (!taken) return taken;
  // A default resource that the job declined has left no trace, and must not come back.
  taken->resources = before.resources;
  if (*taken != before) ++taken->revision;
  return taken;
}

}  // namespace

std::vector<msg::Space> JobBook::restores_from() const {
  return {msg::Space::dormant_jobs, msg::Space::reporters, msg::Space::losses};
}

void JobBook::clear() {
  jobs_.clear();
  active_.clear();
  drowsy_.clear();
  dormant_ = {};
  recalled_ = {};
  index_ = {};
  by_key_.clear();
  awaited_.clear();
  spec_bytes_ = 0;
  reporters_.clear();
  losses_.clear();
  last_id_ = JobId::none;
  watched_ = chores_watched_ = false;
}

bool JobBook::restore(const msg::Row& row) {
  if (row.key.space() == msg::Space::dormant_jobs) return dormant_.restore(row);
  if (row.key == job_rows::last_id()) {
    const auto counter = decode<msg::JobCounter>(row.value);
    if (counter) last_id_ = JobId{counter->value};
    return counter.has_value();
  }
  if (row.key.space() == msg::Space::reporters) {
    const auto reporter = decode<msg::Reporter>(row.value);
    if (reporter) reporters_[reporter->member] = *reporter;
    return reporter.has_value();
  }
  if (row.key.space() == msg::Space::losses) {
    const auto losses = decode<msg::MemberLosses>(row.value);
    if (losses) losses_[losses->member] = *losses;
    return losses.has_value();
  }
  const JobId id{row.key.a()};
  if (row.key.space() == msg::Space::job_specs) {
    const auto spec = decode<msg::JobSpec>(row.value);
    if (spec) jobs_[id] = Job(id, *spec, row.value);
    return spec.has_value();
  }
  const auto job = jobs_.find(id);
  return job != jobs_.end() && job->second.restore(row);
}

void JobBook::restored(Context& /*context*/) {
  for (const auto& [id, job] : jobs_) {
    enter(job);
    index_.note(job);
    note_drowsy(id);
    if (job.over()) continue;
    active_.insert(id);
    link(job);
  }
}

std::optional<Payload> JobBook::apply(const Payload& command, Applying& applying) {
  std::optional<Payload> answer;
  dispatch<msg::Report, msg::SubmitJob, msg::ItemsLost, msg::EndJob, msg::CancelJob, msg::RetryJob,
           msg::ForgetJob, msg::ModifyJob, msg::MarkFetched, msg::FoldImage, msg::NotePicture,
           msg::LoseBlob, msg::ExpireJobs, msg::HoldJob, msg::AddItems>(
      command, [&](auto&& one) { answer = on(std::forward<decltype(one)>(one), applying); });
  if (answer) end_command(applying);
  return answer;
}

Payload JobBook::on(const msg::SubmitJob& command, Applying& applying) {
  auto spec = read_spec(command.spec);
  if (!spec) return spec.error();
  if (const auto first = by_key_.find({spec->user, spec->key}); first != by_key_.end()) {
    return msg::Submitted{.job = first->second, .existed = true};
  }
  if (const JobId first = dormant_.with_key(spec->user, spec->key); first != JobId::none) {
    return msg::Submitted{.job = first, .existed = true};
  }
  spec = admit(policy_.policy(), std::move(*spec));
  if (!spec) return spec.error();
  auto awaits = unmet(spec->after);
  if (!awaits) return awaits.error();
  Bytes encoded = encode(*spec).copy();
  if (const auto room = check_room(encoded.size()); !room) return room.error();
  if (const std::uint64_t kept = index_.size() + dormant_.count(); kept >= job_settings.max_jobs) {
    return failure("the fleet holds {} jobs, which is the limit; make room with `mesh forget`",
                   kept);
  }
  const bool has_blobs = !spec->item_list.empty() || !spec->programs.empty() || !spec->sent.empty();
  if (has_blobs && blobs_.count() >= blobs_.limit()) {
    return failure("{}", too_many_blobs(blobs_.limit()));
  }
  last_id_ = next(last_id_);
  applying.put(job_rows::last_id(), msg::JobCounter{.value = raw(last_id_)});
  Job& job = jobs_[last_id_] = Job(last_id_, *spec, std::move(encoded));
  enter(job);
  touched_.push_back(last_id_);
  for (const msg::NamerSort sort : {msg::NamerSort::job, msg::NamerSort::sum}) {
    blobs_.note_new({sort, raw(last_id_)});
  }
  const std::string in_vain = why_in_vain(*awaits);
  const msg::JobOpened news = job.submit(*spec, std::move(*awaits), blobs_, applying);
  // It ends as it would have a moment earlier, so that a script need not race with the other job.
  if (!in_vain.empty()) job.end(msg::JobState::cancelled, in_vain, applying);
  if (job.over()) {
    index_.note(job);
    tell_archivist(job.chore(), applying.context);
  } else {
    publish(job, news, applying);
  }
  return msg::Submitted{.job = last_id_};
}

Result<> JobBook::check_room(std::uint64_t more_bytes) const {
  const std::uint64_t bytes = spec_bytes_ + dormant_.spec_bytes() + more_bytes;
  if (more_bytes == 0 || bytes <= book_settings.max_all_spec_bytes) return {};
  return failure(
      "the commands and environments of the fleet's jobs take {}, which is the limit; make room "
      "with `mesh forget`",
      format_size(book_settings.max_all_spec_bytes));
}

Payload JobBook::on(msg::Report command, Applying& applying) {
  msg::Reporter& last = reporters_[command.member];
  const bool is_next = command.session == last.session
                           ? command.serial == last.serial + 1
                           : command.session > last.session && command.serial == 1;
  if (!is_next) {
    const msg::Reporter unchanged = last;
    if (last.serial == 0) reporters_.erase(command.member);
    return unchanged;
  }
  last = {.member = command.member, .session = command.session, .serial = command.serial};
  applying.put(job_rows::reporter(command.member), last);
  book_uses(command, applying);
  for (msg::LeaseResults& results : command.leases) {
    if (Job* job = wake(results.job, applying)) {
      publish(*job, job->record(command.member, std::move(results), blobs_, applying), applying);
    }
  }
  tell_dispatcher(last, applying.context);
  return last;
}

Payload JobBook::on(const msg::ItemsLost& command, Applying& applying) {
  if (command.episode != 0 && count_loss(losses_[command.member], command)) {
    applying.put(job_rows::losses(command.member), losses_[command.member]);
  }
  if (Job* job = wake(command.job, applying)) {
    msg::LeaseResults results{.lease = command.lease, .job = command.job, .lost = command.running};
    publish(*job, job->record(command.member, std::move(results), blobs_, applying), applying);
  }
  return msg::Done{};
}

Payload JobBook::on(const msg::EndJob& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job != nullptr && job->record().opening == command.opening) {
    publish(*job, job->end(command.state, command.reason, applying), applying);
  }
  return msg::Done{};
}

Payload JobBook::on(const msg::CancelJob& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (job->over()) return msg::JobChanged{};
  if (job->is_gang() && !command.positions.empty()) return no_single_ranks(command.job, "cancel");
  const std::uint64_t open_before = job->open_items();
  if (command.positions.empty()) {
    publish(*job, job->end(msg::JobState::cancelled, command.reason, applying), applying);
    return msg::JobChanged{.items = open_before};
  }
  publish(*job, job->cancel(RangeSet{command.positions}, applying), applying);
  return msg::JobChanged{.items = open_before - job->open_items()};
}

Payload JobBook::on(const msg::RetryJob& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (job->spec().terminal != 0) {
    return bad_input(
        "job {} is a terminal session, and a retry would have no terminal; start another with "
        "`mesh run --pty`",
        raw(command.job));
  }
  if (job->is_gang() && !command.positions.empty()) return no_single_ranks(command.job, "retry");
  auto awaits = admit_again(*job);
  if (!awaits) return awaits.error();
  spec_bytes_ -= job->spec_bytes();
  if (is_new_work(*job)) {
    job->modify(*as_admitted_now(policy_.policy(), *job), job->record().awaits, false, applying);
  }
  const bool resent = !command.sent.empty() && job->resend(command.sent, blobs_, applying);
  spec_bytes_ += job->spec_bytes();
  const std::uint32_t opening = job->record().opening;
  const msg::JobOpened news =
      job->retry(command.positions.empty() ? RangeSet{job->all()} : RangeSet{command.positions},
                 std::move(*awaits), applying);
  msg::JobChanged changed;
  for (const auto& items : news.items) changed.items += length(items.range());
  if (news.opening != opening || (resent && !job->over())) {
    // One that had nothing left to run has ended again at once.
    publish(*job, job->over() ? standing_of(*job) : Payload{news}, applying);
  }
  return changed;
}

/// Refuses a retry that the policy does not take. Returns what the job must await.
Result<std::vector<msg::After>> JobBook::admit_again(const Job& job) const {
  if (!is_new_work(job)) return std::vector<msg::After>{};
  const auto taken = as_admitted_now(policy_.policy(), job);
  if (!taken) {
    return failure("job {0} cannot run again until `mesh modify {0}` has changed it: {1}",
                   raw(job.id()), taken.error().message);
  }
  const std::size_t bytes = encode(*taken).bytes().size();
  if (const auto room = check_room(bytes - std::min(bytes, job.spec_bytes())); !room) {
    return room.error();
  }
  return awaits_once_retried(job);
}

Payload JobBook::on(const msg::ForgetJob& command, Applying& applying) {
  const Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (!job->over()) {
    return failure("job {0} has not ended; run `mesh cancel {0}` first", raw(command.job));
  }
  const msg::JobChanged changed{.items = job->record().done + job->record().failed};
  forget(*job, applying);
  return changed;
}

Error JobBook::no_such_job(JobId id) const {
  if (id != JobId::none && id <= last_id_) return bad_input("job {} was forgotten", raw(id));
  return bad_input("there is no job {}; `mesh jobs` lists them", raw(id));
}

void JobBook::enter(const Job& job) {
  if (!job.key().empty()) by_key_[{job.user(), job.key()}] = job.id();
  spec_bytes_ += job.spec_bytes();
}

void JobBook::leave(const Job& job) {
  by_key_.erase({job.user(), job.key()});
  spec_bytes_ -= job.spec_bytes();
  index_.remove(job);
}

Payload JobBook::standing_of(const Job& job) {
  if (job.over()) return msg::JobAdvanced{.job = job.id(), .over = true};
  return job.opened();
}

void JobBook::publish(const Job& job, const Payload& news, Applying& applying) {
  announce(job, news, applying.context);
  if (!job.over()) return;
  for (JobFollower* follower : followers_) follower->on_end(job, applying);
  pass_on_end(job.id(), applying);
}

void JobBook::announce(const Job& job, const Payload& news, Context& context) {
  index_.note(job);
  const bool turned = job.over() ? active_.erase(job.id()) > 0 : active_.insert(job.id()).second;
  if (turned && job.over()) unlink(job);
  if (turned && !job.over()) link(job);
  if (!job.is_gate()) tell_dispatcher(news, context);
  if (turned || job.over() || job.has_image()) tell_archivist(job.chore(), context);
  auto place = waiting_.lower_bound({job.id(), 0});
  while (place != waiting_.end() && place->first.first == job.id()) {
    const bool answered = answer(place->second.question, place->second.asker, true, context);
    place = answered ? waiting_.erase(place) : std::next(place);
  }
}

void JobBook::tell_dispatcher(const Payload& news, Context& context) const {
  if (watched_) context.send(local(Role::dispatcher), news);
}

void JobBook::begin_watch(Term term, Context& context) {
  watched_ = true;
  policy_.enrol({local(Role::dispatcher)});
  msg::JobsKnown known{.term = term, .past = past_use(context.wall_ms())};
  if (policy_.policy().version > 0) known.policy = {policy_.policy()};
  for (const auto& [member, reporter] : reporters_) known.reporters.push_back(reporter);
  for (const auto& [member, losses] : losses_) known.losses.push_back(losses);
  for (const JobId id : active_) {
    const Job& job = jobs_.at(id);
    if (job.is_gate()) continue;
    if (known.jobs.size() == book_settings.jobs_per_part) {
      known.more = true;
      tell_dispatcher(std::exchange(known, {.term = term}), context);
    }
    known.jobs.push_back(job.inherited());
  }
  tell_dispatcher(known, context);
}

}  // namespace mesh
