// Takes each answer to its job's assembly, and shares the canvases out among the jobs.
#include "images/assembler.hpp"

#include <algorithm>

#include "images/settings.hpp"

namespace mesh {

void Assembler::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (const auto assemble = payload.as<msg::Assemble>()) {
    if (jobs_.size() < image_settings.max_jobs) jobs_.try_emplace(assemble->job, assemble->job);
    const auto job = jobs_.find(assemble->job);
    if (job != jobs_.end()) job->second.tell(assemble->write, context.now());
  } else if (payload.is<msg::Start>() || payload.is<msg::Exited>()) {
    start_afresh(context);
  } else if (payload.is<msg::Tick>()) {
    ticking_ = false;
    drop_silent(context);
  } else if (context.sender().member == context.self().member) {
    const auto job = std::find_if(jobs_.begin(), jobs_.end(),
                                  [&](const auto& one) { return one.second.awaits(mail.tag); });
    if (job == jobs_.end()) return;
    Turn turn{context, tags_, crowded()};
    job->second.on_answer(payload, turn);
  }
  start_passes(context);
  if (!jobs_.empty() && !std::exchange(ticking_, true)) {
    context.after(image_settings.silence / 2, msg::Tick{});
  }
}

/// The easel may hold the canvases of an earlier assembler, or be a new one that holds none.
void Assembler::start_afresh(Context& context) {
  jobs_.clear();
  context.send(local(Role::easel), msg::CloseCanvas{});
}

void Assembler::drop_silent(Context& context) {
  for (auto place = jobs_.begin(); place != jobs_.end();) {
    Assembly& job = place->second;
    if (job.busy() || context.now() - job.told() < image_settings.silence) {
      ++place;
      continue;
    }
    job.close(context);
    place = jobs_.erase(place);
  }
}

bool Assembler::crowded() const {
  return std::any_of(jobs_.begin(), jobs_.end(), [](const auto& one) {
    return one.second.due_since() && !one.second.has_room();
  });
}

/// Free room goes to the jobs that have waited longest.
void Assembler::start_passes(Context& context) {
  Turn turn{context, tags_};
  std::size_t canvases = 0;
  std::multimap<Instant, Assembly*> waiting;
  for (auto& [id, job] : jobs_) {
    if (job.has_room()) ++canvases;
    if (!job.due_since() || job.busy()) continue;
    if (job.has_room()) {
      job.begin(turn);
    } else {
      waiting.emplace(*job.due_since(), &job);
    }
  }
  for (const auto& [since, job] : waiting) {
    if (canvases++ < image_settings.max_canvases) job->begin(turn);
  }
}

}  // namespace mesh
