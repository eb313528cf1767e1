// The job book's side of --after: who awaits whom, and what one job's end means for others.
#include <algorithm>

#include "jobs/after.hpp"
#include "jobs/job_book.hpp"

namespace mesh {

Result<std::vector<msg::After>> JobBook::unmet(const std::vector<msg::After>& after) const {
  std::vector<msg::After> awaits;
  for (const msg::After& need : after) {
    if (const auto state = stored_state(need.job())) {
      if (*state == msg::JobState::running || !meets(need, *state)) awaits.push_back(need);
    } else if (need.job() == JobId::none || need.job() > last_id_) {
      return bad_input("--after: {}", no_such_job(need.job()).message);
    } else if (need.when() != msg::AfterWhen::either) {
      return bad_input("--after: job {} was forgotten, and with it how it ended; do without it",
                       raw(need.job()));
    }
  }
  return awaits;
}

std::string JobBook::why_in_vain(const std::vector<msg::After>& awaits) const {
  for (const msg::After& need : awaits) {
    const msg::JobState state = stored_state(need.job()).value();
    if (state != msg::JobState::running) return why_unmet(need, state);
  }
  return "";
}

/// What was met once stays met, unless that job is running again.
Result<std::vector<msg::After>> JobBook::awaits_once_retried(const Job& job) const {
  const std::vector<msg::After>& never_met = job.record().awaits;
  std::vector<msg::After> due = job.after();
  std::erase_if(due, [&](const msg::After& need) {
    return !active_.contains(need.job()) &&
           std::find(never_met.begin(), never_met.end(), need) == never_met.end();
  });
  auto awaits = unmet(due);
  const std::string why = awaits ? why_in_vain(*awaits) : awaits.error().message;
  if (why.empty()) return awaits;
  return failure("job {0} cannot run: {1}; {2}`mesh modify {0} --unset after` frees it",
                 raw(job.id()), why, awaits ? "retry that job first, or " : "");
}

Result<std::vector<msg::After>> JobBook::awaits_once_modified(
    const Job& job, const std::vector<msg::After>& after) const {
  if (after == job.after()) return job.record().awaits;
  auto awaits = unmet(after);
  if (!awaits) return awaits;
  if (const JobId other = leads_back(after, job.id()); other != JobId::none) {
    if (other == job.id()) return bad_input("--after: job {} cannot come after itself", raw(other));
    return bad_input("--after: job {} itself comes after job {}, so neither could ever run",
                     raw(other), raw(job.id()));
  }
  const std::string why = why_in_vain(*awaits);
  if (why.empty()) return awaits;
  return bad_input("--after: job {} could never run: {}; retry that job first", raw(job.id()), why);
}

/// Jobs that have ended count too, since a retry makes them wait again.
JobId JobBook::leads_back(const std::vector<msg::After>& after, JobId target) const {
  std::set<JobId> seen;
  for (const msg::After& start : after) {
    for (std::vector<JobId> rest{start.job()}; !rest.empty();) {
      const JobId id = rest.back();
      rest.pop_back();
      if (id == target) return start.job();
      if (!seen.insert(id).second) continue;
      if (const Job* job = awake(id)) {
        for (const msg::After& need : job->after()) rest.push_back(need.job());
      } else if (dormant_.find(id) != nullptr) {
        for (const JobId other : dormant_.comes_after(id)) rest.push_back(other);
      }
    }
  }
  return JobId::none;
}

void JobBook::link(const Job& job) {
  for (const msg::After& need : job.record().awaits) awaited_.emplace(need.job(), job.id());
}

void JobBook::unlink(const Job& job) {
  for (const msg::After& need : job.record().awaits) awaited_.erase({need.job(), job.id()});
}

void JobBook::pass_on_end(JobId first, Applying& applying) {
  for (std::vector<JobId> ended{first}; !ended.empty();) {
    const JobId id = ended.back();
    const auto pair = awaited_.lower_bound({id, JobId::none});
    if (pair == awaited_.end() || pair->first != id) {
      ended.pop_back();
      continue;
    }
    Job& waiter = *wake(pair->second, applying);
    awaited_.erase(pair);
    waiter.hear_of(id, jobs_.at(id).record().state, applying);
    if (waiter.over()) ended.push_back(waiter.id());
    if (waiter.over() || !waiter.held_back()) {
      announce(waiter, standing_of(waiter), applying.context);
    }
  }
}

}  // namespace mesh
