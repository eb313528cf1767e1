// How a courier asks its member's desk about a job.
#pragma once

#include <cstdint>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "schema/api.hpp"
#include "schema/jobs.hpp"

namespace mesh {

inline void look_up_job(const msg::JobsQuery& query, std::uint64_t tag, Context& context) {
  context.send(local(Role::desk),
               msg::Ask{.kind = kind_of<msg::JobsQuery>, .body = encode(query).copy()}, tag);
}

/// The job's view while it has not ended. Fault::unavailable means that nobody can say.
inline Result<msg::JobView> active_job_in(const msg::Answer& answer) {
  const Payload body(answer.kind, answer.body);
  if (auto refusal = body.as<msg::Failure>()) return std::move(*refusal);
  auto views = body.as<msg::JobViews>();
  if (!views || views->jobs.empty()) return failure("there is no such job");
  const msg::JobState state = views->jobs.front().state;
  if (state != msg::JobState::held && state != msg::JobState::pending &&
      state != msg::JobState::running) {
    return failure("the job has ended");
  }
  return std::move(views->jobs.front());
}

}  // namespace mesh
