// A gang's job, whose ranks all get their results at once.
#include "jobs/job_book.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/runs.hpp"

namespace mesh {

msg::JobAdvanced Job::conclude_ranks(std::vector<msg::Run> results, BlobBook& blobs,
                                     Applying& applying) {
  msg::JobAdvanced advanced{.job = id_};
  for (msg::Run& run : results) {
    const std::vector<Span> spans = states_.in(overlap(run.range, all()));
    if (length(run.range) != 1 || spans.empty() || spans.front().state.status != ItemStatus::open) {
      continue;
    }
    const MemberId member = run.member;
    const std::uint32_t variant = run.variant < variants_.size() ? run.variant : 0;
    const std::uint64_t done_before = record_.done;
    settle(pack(std::move(run)), spans.front().state, advanced, blobs, applying);
    if (record_.done == done_before) continue;
    applying.put(job_rows::done_by(id_, member, variant),
                 msg::JobCounter{.value = ++done_by_[{member, variant}]});
  }
  conclude(applying);
  advanced.over = over();
  return advanced;
}

void JobBook::conclude_gang(JobId id, std::vector<msg::Run> results, Applying& applying) {
  if (Job* job = wake(id, applying)) {
    publish(*job, job->conclude_ranks(std::move(results), blobs_, applying), applying);
  }
  end_command(applying);
}

}  // namespace mesh
