// Submits simulated items, and asks after them.
#include "scenarios/script_jobs.hpp"

#include "jobs/settings.hpp"

namespace mesh::sim {

JobId submit_items(const Stage& stage, msg::JobSpec spec, std::uint64_t count, const Items& items) {
  stage.jobs.note_other_job();
  spec.segments = {{1, 1, count}};
  spec.command = {"simulated"};
  spec.keep = msg::Keep::count;
  spec.setup = items.to_setup();
  return ask<msg::Submitted>(stage, msg::SubmitJob{.spec = encode(spec).copy()}).job;
}

msg::JobView view_of(const Stage& stage, JobId job) {
  const auto views = ask<msg::JobViews>(stage, msg::JobsQuery{.job = job});
  return views.jobs.empty() ? msg::JobView{} : views.jobs.front();
}

void await_done(const Stage& stage, JobId job, Duration limit, std::string_view otherwise) {
  const Instant until = stage.world.now() + limit;
  while (view_of(stage, job).state != msg::JobState::done && !stage.world.failure()) {
    stage.expect(stage.world.now() < until, otherwise);
    stage.pass(job_settings.tick);
  }
}

}  // namespace mesh::sim
