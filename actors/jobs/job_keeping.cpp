// The job book's commands on what jobs leave behind: files, images, and the jobs themselves.
#include "jobs/job_book.hpp"

namespace mesh {

Payload JobBook::on(const msg::MarkFetched& command, Applying& applying) {
  Job* job = find(command.job);
  if (job == nullptr) return no_such_job(command.job);
  const std::uint64_t marked = job->mark_fetched(RangeSet{command.positions}, applying);
  if (job->over()) tell_archivist(job->chore(), applying.context);
  return msg::JobChanged{.items = marked};
}

Payload JobBook::on(const msg::FoldImage& command, Applying& applying) {
  Job* job = find(command.job);
  if (job == nullptr) return no_such_job(command.job);
  if (command.sum.size() != 1) return bad_input("a fold takes one sum");
  if (const auto folded = job->fold(command.sum.front(), blobs_, applying); !folded) {
    return folded.error();
  }
  tell_archivist(job->chore(), applying.context);
  return msg::Done{};
}

Payload JobBook::on(const msg::NotePicture& command, Applying& applying) {
  Job* job = find(command.job);
  if (job == nullptr) return no_such_job(command.job);
  job->note_picture(command, applying);
  tell_archivist(job->chore(), applying.context);
  return msg::Done{};
}

Payload JobBook::on(const msg::LoseBlob& command, Applying& applying) {
  const BlobBook::Entry* blob = blobs_.find(command.hash);
  if (blob == nullptr || blob->holders != command.holders) return msg::Done{};
  for (const Namer& namer : std::set{blob->namers}) {
    const bool is_of_job = namer.sort == msg::NamerSort::job || namer.sort == msg::NamerSort::sum;
    Job* job = is_of_job ? find(JobId{namer.id}) : nullptr;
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
    const Job* job = find(seen.job);
    if (job != nullptr && seen.forget_after_ms != 0 && job->chore() == seen) forget(*job, applying);
  }
  return msg::Done{};
}

void JobBook::forget(const Job& job, Applying& applying) {
  const JobId id = job.id();
  await_late_use(job, applying);
  for (JobFollower* follower : followers_) follower->on_forget(id, applying);
  job.forget(blobs_, applying);
  by_key_.erase({job.user(), job.key()});
  spec_bytes_ -= job.spec_bytes();
  index_.remove(job);
  jobs_.erase(id);
  tell_archivist({.job = id}, applying.context);
}

Payload JobBook::image_of(JobId id) {
  const Job* job = find(id);
  if (job == nullptr) return no_such_job(id);
  if (!job->has_image()) return bad_input("job {} has no --image", raw(id));
  return job->image(blobs_);
}

void JobBook::tell_archivist(const msg::JobChore& chore, Context& context) const {
  if (chores_watched_) context.send(local(Role::archivist), chore);
}

void JobBook::begin_chores(const Asker& archivist, Context& context) {
  chores_watched_ = true;
  msg::JobChores all;
  for (const auto& [id, job] : jobs_) {
    const msg::JobChore chore = job.chore();
    if (chore.folds || chore.writes || chore.forget_after_ms != 0) all.jobs.push_back(chore);
  }
  context.answer(archivist, all);
}

}  // namespace mesh
