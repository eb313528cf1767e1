// Reads a job's spec and finds its item list, and then passes its pulls to the parcel disk.
#include "files/parcel_counter.hpp"

#include <algorithm>

#include "files/job_lookup.hpp"
#include "files/settings.hpp"
#include "schema/blobs.hpp"

namespace mesh {

void ParcelCounter::on_pull(const msg::ParcelPull& pull, Serials& serials, Context& context) {
  if (!jobs_.contains(pull.job)) {
    if (pull.job == JobId::none) return;
    if (jobs_.size() >= file_settings.max_served_jobs) {
      context.reply(unavailable("it is at its limit of {} jobs that it sends inputs for",
                                file_settings.max_served_jobs));
      return;
    }
    const std::uint64_t tag = jobs_[pull.job].tag = serials.next(context);
    look_up_job({.job = pull.job, .detail = true}, tag, context);
  }
  ServedJob& job = jobs_.at(pull.job);
  if (job.tag == 0) {
    serve(job, {context.asker(), pull}, context);
  } else if (job.held.size() < file_settings.max_held_pulls) {
    job.held.push_back({context.asker(), pull});
  }
}

void ParcelCounter::on_answer(const Payload& answer, Context& context) {
  const auto found = std::find_if(jobs_.begin(), jobs_.end(),
                                  [&](const auto& one) { return one.second.tag == context.tag(); });
  if (found == jobs_.end()) return;
  ServedJob& job = found->second;
  const Result<bool> known = learn(job, answer, context);
  if (!known) {
    // A replica that lags may say any of this, so no item is to blame.
    const Error refusal = unavailable("{}", known.error().message);
    for (const HeldPull& held : job.held) context.answer(held.asker, refusal);
    jobs_.erase(found);
  } else if (*known) {
    job.tag = 0;
    job.age_beats = 0;
    for (const HeldPull& held : std::exchange(job.held, {})) serve(job, held, context);
  }
}

Result<bool> ParcelCounter::learn(ServedJob& job, const Payload& answer, Context& context) {
  if (auto here = answer.as<msg::BlobHere>()) {
    job.item_list = std::move(here->path);
    return true;
  }
  const auto from_desk = answer.as<msg::Answer>();
  if (!from_desk) return answer.as<msg::Failure>().value_or(msg::Failure{});
  const auto view = active_job_in(*from_desk);
  if (!view) return view.error();
  const auto spec = decode<msg::JobSpec>(view->spec);
  if (!spec || spec->origin != context.self().member || spec->send_each.empty()) {
    return failure("the job has no inputs there");
  }
  msg::JobSpec patterns;
  patterns.segments = spec->segments;
  patterns.columns = spec->columns;
  patterns.cwd = spec->cwd;
  patterns.send_each = spec->send_each;
  job.spec = encode(patterns).copy();
  job.user = spec->user;
  if (spec->item_list.empty()) return true;
  context.send(local(Role::blobs), msg::BlobFetch{.hash = spec->item_list}, job.tag);
  return false;
}

void ParcelCounter::serve(const ServedJob& job, const HeldPull& held, Context& context) {
  context.forward(held.asker, local(Role::parcel_disk),
                  msg::ReadParcel{.spec = job.spec,
                                  .item_list = job.item_list,
                                  .position = held.pull.position,
                                  .offset = held.pull.offset,
                                  .user = job.user});
}

void ParcelCounter::beat() {
  for (auto& [id, job] : jobs_) ++job.age_beats;
  std::erase_if(jobs_,
                [](const auto& one) { return one.second.age_beats > file_settings.spec_beats; });
}

}  // namespace mesh
