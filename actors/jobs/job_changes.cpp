// Holds one job back, lets it go, and gives it a changed description.
#include <algorithm>

#include "jobs/after.hpp"
#include "jobs/job.hpp"

namespace mesh {

void Job::follow(const msg::JobSpec& spec) {
  name_ = spec.name;
  tenant_ = tenant_of(spec);
  after_ = spec.after;
  priority_ = spec.priority;
  attempts_ = spec.attempts;
  crash_limit_ = spec.crash_limit;
  max_fails_ = spec.max_fails;
  forget_after_ms_ = spec.forget_after_ms;
}

void Job::set_restraints(bool held, std::vector<msg::After> awaits, const Applying& applying) {
  const bool was_held_back = held_back();
  record_.held = held;
  record_.awaits = std::move(awaits);
  if (over() || !was_held_back || held_back()) return;
  // The deadline counts from when the job is free to run.
  record_.elapsed_ms += open_ms(applying.wall_ms);
  record_.opened_ms = applying.wall_ms;
}

void Job::hold(bool held, Applying& applying) {
  set_restraints(held, record_.awaits, applying);
  conclude(applying);
}

void Job::hear_of(JobId other, msg::JobState ending, Applying& applying) {
  std::vector<msg::After> awaits = record_.awaits;
  const auto need = std::find_if(awaits.begin(), awaits.end(),
                                 [&](const msg::After& one) { return one.job() == other; });
  invariant(need != awaits.end(), "a job hears only of those that it awaits");
  if (meets(*need, ending)) {
    awaits.erase(need);
    set_restraints(record_.held, std::move(awaits), applying);
  } else {
    close(msg::JobState::cancelled, why_unmet(*need, ending), applying);
  }
  conclude(applying);
}

void Job::modify(const msg::JobSpec& changed, std::vector<msg::After> awaits, bool retoned,
                 Applying& applying) {
  follow(changed);
  put_spec(changed, applying);
  set_restraints(record_.held, std::move(awaits), applying);
  if (retoned && record_.done > 0) ++record_.version;
  conclude(applying);
}

}  // namespace mesh
