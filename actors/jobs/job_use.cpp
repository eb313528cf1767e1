// Books what members report of jobs' use: to each job, and to the accounts of whoever has it now.
#include <algorithm>

#include "jobs/job_book.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/usage_book.hpp"
#include "jobs/use_tally.hpp"

namespace mesh {

void Job::add_use(const msg::JobUse& use) {
  record_.cpu_us = capped_sum(record_.cpu_us, use.cpu_us());
  record_.wall_us = capped_sum(record_.wall_us, use.wall_us());
  record_.gpu_us = capped_sum(record_.gpu_us, use.gpu_us());
  record_.peak_rss_bytes = std::max(record_.peak_rss_bytes, use.peak_rss_bytes());
}

/// Before the report's results, so that whoever waits for a job's end sees all that it used.
void JobBook::book_uses(const msg::Report& report, Applying& applying) {
  if (usage_ == nullptr) return;
  // Taking in a job's results puts its record anyway.
  std::set<JobId> with_results;
  for (const msg::LeaseResults& results : report.leases) with_results.insert(results.job);
  for (const msg::JobUse& claim : report.uses) {
    const msg::JobUse use = usage_->believed(report.member, claim, applying);
    if (Job* job = wake(use.job(), applying)) {
      const bool first = job->record().wall_us == 0 && use.wall_us() > 0;
      usage_->charge(job->tenant(), use, first, applying.wall_ms);
      job->add_use(use);
      if (with_results.contains(use.job())) continue;
      applying.put(job_rows::record(use.job()), job->record());
    } else if (const Tenant* tenant = usage_->tenant_of_forgotten(use.job())) {
      usage_->charge(*tenant, use, false, applying.wall_ms);
    }
  }
  usage_->commit(applying);
}

void JobBook::await_late_use(const Job& job, Applying& applying) {
  if (usage_ == nullptr) return;
  usage_->note_forgotten(job.id(), job.tenant(), job.record().ended_ms, applying);
}

std::vector<msg::PastUse> JobBook::past_use(std::uint64_t now_ms) const {
  if (usage_ == nullptr) return {};
  return usage_->past(policy_.policy().half_life_ms, now_ms);
}

}  // namespace mesh
