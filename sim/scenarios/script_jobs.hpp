// How a script submits a job and follows it, one request at a time.
#pragma once

#include "scenarios/job_owner.hpp"
#include "scenarios/scripts.hpp"

namespace mesh::sim {

template <Message Answer>
Answer ask(const Stage& stage, const Payload& request) {
  const auto answer = std::make_shared<std::optional<Payload>>();
  ask_trusted(stage.world, request, [answer](const Payload& given, bool) { *answer = given; });
  stage.await([&] { return answer->has_value(); }, 1min, "a request is not answered");
  const auto wanted = answer->value_or(Payload{}).as<Answer>();
  stage.expect(wanted.has_value(), "a request is refused");
  return wanted.value_or(Answer{});
}

JobId submit_items(const Stage& stage, msg::JobSpec spec, std::uint64_t count, const Items& items);
msg::JobView view_of(const Stage& stage, JobId job);
void await_done(const Stage& stage, JobId job, Duration limit, std::string_view otherwise);

}  // namespace mesh::sim
