// The job book's commands on what jobs leave behind: files, images, and the jobs themselves.
#include "base/peek.hpp"
#include "jobs/book_settings.hpp"
#include "jobs/job_book.hpp"

namespace mesh {

Payload JobBook::on(const msg::MarkFetched& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  const std::uint64_t marked = job->mark_fetched(RangeSet{command.positions}, applying);
  if (job->over()) tell_archivist(job->chore(), applying.context);
  return msg::JobChanged{.items = marked};
}

Payload JobBook::on(const msg::FoldImage& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (command.sum.size() != 1) return bad_input("a fold takes one sum");
  if (const auto folded = job->fold(command.sum.front(), blobs_, applying); !folded) {
    return folded.error();
  }
  tell_archivist(job->chore(), applying.context);
  return msg::Done{};
}

Payload JobBook::on(const msg::NotePicture& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  job->note_picture(command, applying);
  tell_archivist(job->chore(), applying.context);
  return msg::Done{};
}

/// Whether a blob book that is not yet whole has the names that this message uses.
bool JobBook::prepare_names(const Payload& message) {
  using msg::NamerSort;
  bool has_all = !message.is<msg::LoseBlob>();
  const auto names_more = [&](JobId id, NamerSort sort = NamerSort::job) {
    has_all = blobs_.have({sort, raw(id)}, message) && has_all;
  };
  const auto uses_all = [&](JobId id) {
    for (const NamerSort sort : {NamerSort::job, NamerSort::sum}) {
      has_all = blobs_.have({sort, raw(id)}) && has_all;
    }
  };
  if (message.is<msg::SubmitJob>()) names_more(next(last_id_));
  peek_any<msg::AddItems, msg::RetryJob>(message, [&](const auto& one) { names_more(one.job()); });
  peek_any<msg::Report>(message, [&](const wire::Report& report) {
    if (report.leases() == nullptr) return;
    for (const auto* lease : *report.leases()) names_more(lease->job());
  });
  peek_any<msg::ForgetJob>(message, [&](const wire::ForgetJob& one) { uses_all(one.job()); });
  if (const auto fold = message.as<msg::FoldImage>()) {
    uses_all(fold->job);
    names_more(fold->job, NamerSort::sum);
  } else if (const auto old = message.as<msg::ExpireJobs>()) {
    for (const msg::JobChore& seen : old->jobs) uses_all(seen.job);
  } else if (const auto image = message.as<msg::JobImageQuery>()) {
    has_all = blobs_.have({NamerSort::sum, raw(image->job)});
  } else if (const auto query = message.as<msg::JobsQuery>(); query && query->count_blobs) {
    // A recall of so many rows would hold up the commands that need a few.
    has_all = blobs_.knows(Namer{NamerSort::job, raw(query->job)}) &&
              blobs_.knows(Namer{NamerSort::sum, raw(query->job)});
  }
  return has_all;
}

std::vector<JobId> JobBook::jobs_for(const msg::LoseBlob& command) const {
  std::vector<JobId> ids;
  const BlobBook::Entry* blob = blobs_.find(command.hash);
  if (blob == nullptr || blob->holders != command.holders) return ids;
  for (const Namer& namer : blob->namers) {
    if (namer.is_of_job()) ids.push_back(JobId{namer.id});
  }
  return ids;
}

Payload JobBook::on(const msg::LoseBlob& command, Applying& applying) {
  const BlobBook::Entry* blob = blobs_.find(command.hash);
  if (blob == nullptr || blob->holders != command.holders) return msg::Done{};
  for (const Namer& namer : std::set{blob->namers}) {
    Job* job = namer.is_of_job() ? wake(JobId{namer.id}, applying) : nullptr;
    if (job == nullptr) continue;
    const msg::JobOpened news = job->lose(namer, command.hash, blobs_, applying);
    index_.note(*job);
    if (job->over()) {
      tell_archivist(job->chore(), applying.context);
    } else if (!news.items.empty()) {
      publish(*job, news, applying);
    }
  }
  return msg::Done{};
}

Payload JobBook::on(const msg::ExpireJobs& command, Applying& applying) {
  for (const msg::JobChore& seen : command.jobs) {
    const Job* job = wake(seen.job, applying);
    if (job == nullptr || seen.forget_after_ms == 0) continue;
    if (ages_alike(job->chore(), seen)) forget(*job, applying);
  }
  return msg::Done{};
}

void JobBook::forget(const Job& job, Applying& applying) {
  const JobId id = job.id();
  await_late_use(job, applying);
  for (JobFollower* follower : followers_) follower->on_forget(id, applying);
  job.forget(blobs_, applying);
  leave(job);
  dormant_.note_forgotten(id);
  jobs_.erase(id);
  tell_archivist({.job = id}, applying.context);
}

Payload JobBook::image_of(JobId id) const {
  const Job* job = look_up(id);
  if (job == nullptr) return no_such_job(id);
  if (!job->has_image()) return bad_input("job {} has no --image", raw(id));
  return job->image(blobs_);
}

void JobBook::tell_archivist(const msg::JobChore& chore, Context& context) const {
  if (chores_watched_) context.send(local(Role::archivist), chore);
}

void JobBook::begin_chores(const Asker& archivist, Context& context) {
  chores_watched_ = true;
  msg::JobChores all{.more = dormant_.count() > 0};
  for (const auto& [id, job] : jobs_) {
    if (!job.over() && !job.has_image()) continue;
    if (dormant_.find(id) != nullptr) continue;
    const msg::JobChore chore = job.chore();
    if (chore.folds || chore.writes || chore.forget_after_ms != 0) all.jobs.push_back(chore);
  }
  context.answer(archivist, all);
}

msg::JobChores JobBook::dormant_chores(JobId after) const {
  const auto jobs = dormant_.first_after(after, book_settings.chores_per_page);
  msg::JobChores page{.more = jobs.size() == book_settings.chores_per_page};
  for (const msg::DormantJob& job : jobs) {
    page.last = job.id();
    if (job.forget_after_ms() == 0) continue;
    page.jobs.push_back({.job = job.id(),
                         .over = true,
                         .forget_after_ms = job.forget_after_ms(),
                         .ended_ms = job.ended_ms()});
  }
  return page;
}

}  // namespace mesh
