// How ended jobs leave the job book's memory, and come back for a question or a command.
#include <algorithm>

#include "base/peek.hpp"
#include "jobs/job_book.hpp"
#include "jobs/job_rows.hpp"

namespace mesh {
namespace {

/// The archivist has nothing to do for it but to wait.
bool may_go_dormant(const Job& job) {
  return job.over() && !has_image_chore(job.chore());
}

}  // namespace

std::vector<msg::Space> JobBook::recalls_from() const {
  return {msg::Space::job_specs, msg::Space::jobs, msg::Space::job_items};
}

std::vector<msg::KeySpan> JobBook::rows_of(const RangeSet& ids) const {
  std::vector<msg::KeySpan> spans;
  if (ids.empty()) return spans;
  std::vector<msg::Space> spaces = recalls_from();
  for (const JobFollower* follower : followers_) spaces.push_back(follower->space());
  for (const msg::Space space : spaces) {
    for (const Range range : ids) spans.push_back(job_rows::all_in(space, range));
  }
  return spans;
}

std::vector<msg::KeySpan> JobBook::also_restores() const {
  return rows_of(dormant_.other_ids());
}

bool JobBook::have(JobId id) {
  return dormant_.find(id) == nullptr || recalled_.want(id);
}

bool JobBook::prepare(const Payload& message) {
  bool has_all = blobs_.is_whole() || prepare_names(message);
  if (dormant_.count() == 0) return has_all;
  const auto need = [&](JobId id) { has_all = have(id) && has_all; };
  const auto need_each = [&](const auto* list) {
    if (list == nullptr) return;
    for (const auto* one : *list) need(one->job());
  };
  peek_any<msg::Report>(message, [&](const wire::Report& report) {
    need_each(report.leases());
    need_each(report.uses());
  });
  peek_any<msg::ExpireJobs>(message, [&](const wire::ExpireJobs& old) { need_each(old.jobs()); });
  peek_any<msg::ItemsLost, msg::EndJob, msg::CancelJob, msg::RetryJob, msg::ForgetJob,
           msg::ModifyJob, msg::MarkFetched, msg::FoldImage, msg::NotePicture, msg::HoldJob,
           msg::AddItems, msg::JobsQuery, msg::ResultsQuery, msg::JobImageQuery, msg::InputsQuery,
           msg::JobWaitOver>(message, [&](const auto& one) { need(one.job()); });
  if (const auto loss = message.as<msg::LoseBlob>(); loss && blobs_.is_whole()) {
    for (const JobId id : jobs_for(*loss)) need(id);
  }
  dispatch<msg::JobsQuery, msg::JobPageQuery, msg::SiftJobs>(message, [&](const auto& query) {
    const std::vector<JobId> ids = jobs_for(query);
    std::for_each_n(ids.begin(), light_enough(ids), need);
  });
  return has_all;
}

std::size_t JobBook::light_enough(const std::vector<JobId>& ids) const {
  std::size_t count = 0;
  for (std::uint64_t bytes = 0; count < ids.size() && bytes < book_settings.page_recall_bytes;) {
    const msg::DormantJob* job = dormant_.find(ids[count++]);
    if (job != nullptr) bytes += std::uint64_t{job->kib()} << 10U;
  }
  return count;
}

std::vector<msg::KeySpan> JobBook::begin_recall(std::uint64_t written) {
  for (const JobId id : recalled_.trim(dormancy_, written)) {
    jobs_.erase(id);
    for (JobFollower* follower : followers_) follower->on_unload(id);
  }
  return rows_of(recalled_.begin_reading());
}

Result<> JobBook::end_recall() {
  for (const Range range : recalled_.end_reading()) {
    for (std::uint64_t id = range.first(); id < range.end(); ++id) {
      const auto job = jobs_.find(JobId{id});
      if (job == jobs_.end() || !job->second.over()) {
        return failure("the database is damaged: it lists job {}, and lacks its rows", id);
      }
      recalled_.hold(job->first, job->second.weight(), 0);
    }
  }
  return {};
}

const Job* JobBook::look_up(JobId id) const {
  invariant(dormant_.find(id) == nullptr || recalled_.holds(id),
            "a dormant job is recalled before it is used");
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

const Job* JobBook::awake(JobId id) const {
  return index_.contains(id) ? &jobs_.at(id) : nullptr;
}

Result<std::string> JobBook::owner_of(JobId id) const {
  if (const Job* job = awake(id)) return job->user();
  if (dormant_.find(id) != nullptr) return dormant_.user_of(id);
  return no_such_job(id);
}

std::optional<msg::JobState> JobBook::stored_state(JobId id) const {
  if (const Job* job = awake(id)) return job->record().state;
  if (const msg::DormantJob* job = dormant_.find(id)) return job->state();
  return std::nullopt;
}

Job* JobBook::wake(JobId id, Applying& applying) {
  if (look_up(id) == nullptr) return nullptr;
  Job& job = jobs_.at(id);
  touched_.push_back(id);
  if (dormant_.find(id) == nullptr) return &job;
  dormant_.remove(job);
  recalled_.release(id);
  enter(job);
  index_.note(job);
  // The archivist may be on its way through the dormant jobs, and would miss this one.
  tell_archivist(job.chore(), applying.context);
  return &job;
}

void JobBook::note_change(JobId id, Applying& applying) {
  wake(id, applying);
  end_command(applying);
}

void JobBook::note_drowsy(JobId id) {
  const Job* job = awake(id);
  if (job != nullptr && may_go_dormant(*job)) {
    drowsy_.insert(id);
  } else {
    drowsy_.erase(id);
  }
}

void JobBook::end_command(Applying& applying) {
  for (const JobId id : touched_) note_drowsy(id);
  touched_.clear();
  // Many go at once, so that they share the writing of their pages.
  if (drowsy_.size() > 2 * dormancy_.awake_jobs) {
    std::vector<std::pair<std::uint64_t, JobId>> by_end;
    by_end.reserve(drowsy_.size());
    for (const JobId id : drowsy_) by_end.emplace_back(jobs_.at(id).record().ended_ms, id);
    std::sort(by_end.begin(), by_end.end());
    by_end.resize(by_end.size() - dormancy_.awake_jobs);
    for (const auto& [ended_ms, id] : by_end) {
      const Job& job = jobs_.at(id);
      drowsy_.erase(id);
      leave(job);
      dormant_.add(job);
      recalled_.hold(id, job.weight(), applying.index);
    }
  }
  dormant_.commit([&](JobId id) { return id > last_id_ || index_.contains(id); }, applying);
}

}  // namespace mesh
