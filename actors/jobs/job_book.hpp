// The replicated state of all jobs: it applies their commands and answers questions about them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "jobs/job.hpp"
#include "policy/policy_book.hpp"

namespace mesh {

class JobBook final : public Machine {
 public:
  /// Jobs name blobs and follow the policy. Both books are the same replica's.
  JobBook(BlobBook& blobs, PolicyBook& policy) : blobs_(blobs), policy_(policy) {}

  std::vector<msg::Space> restores_from() const override;
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& context) override;
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  const std::map<JobId, Job>& jobs() const { return jobs_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(jobs_, active_, by_key_, reporters_, last_id_, watched_, chores_watched_, waiting_,
             last_wait_)

 private:
  /// A question that is answered when its job has changed, or its time is up.
  struct Waiting {
    Asker asker;
    Payload question;

    MESH_STATE(asker, question)
  };

  Payload on(msg::SubmitJob command, Applying& applying);
  Payload on(msg::Report command, Applying& applying);
  Payload on(const msg::ItemsLost& command, Applying& applying);
  Payload on(const msg::EndJob& command, Applying& applying);
  Payload on(const msg::CancelJob& command, Applying& applying);
  Payload on(const msg::RetryJob& command, Applying& applying);
  Payload on(const msg::ForgetJob& command, Applying& applying);

  // Files, images and forgetting, in job_keeping.cpp.
  Payload on(const msg::ModifyJob& command, Applying& applying);
  Payload on(const msg::MarkFetched& command, Applying& applying);
  Payload on(const msg::FoldImage& command, Applying& applying);
  Payload on(const msg::NotePicture& command, Applying& applying);
  Payload on(const msg::LoseBlob& command, Applying& applying);
  Payload on(const msg::ExpireJobs& command, Applying& applying);
  Payload image_of(JobId id);
  void tell_archivist(const msg::JobChore& chore, Context& context) const;
  void begin_chores(const Asker& archivist, Context& context);
  void forget(const Job& job, Applying& applying);

  Job* find(JobId id);
  Error no_such_job(JobId id) const;
  Job& add(JobId id, const msg::JobSpec& spec, Bytes encoded);
  /// Tells the dispatcher, and answers the questions that were waiting for this.
  void publish(const Job& job, const Payload& news, Context& context);
  void tell_dispatcher(const Payload& news, Context& context) const;
  void begin_watch(Term term, Context& context);

  // Each returns false, having done nothing, if the answer is still worth waiting for.
  bool answer(const Payload& question, const Asker& asker, bool may_wait, Context& context);
  bool answer(const msg::JobsQuery& query, const Asker& asker, bool may_wait, Context& context);
  bool answer(const msg::ResultsQuery& query, const Asker& asker, bool may_wait, Context& context);
  msg::DescribeJobs list(const msg::JobsQuery& query, std::uint64_t wall_ms) const;

  BlobBook& blobs_;
  PolicyBook& policy_;
  std::map<JobId, Job> jobs_;
  std::set<JobId> active_;
  std::map<std::string, JobId> by_key_;
  std::map<MemberId, msg::Reporter> reporters_;
  JobId last_id_ = JobId::none;

  // Not replicated.
  bool watched_ = false;
  bool chores_watched_ = false;
  std::map<std::pair<JobId, std::uint64_t>, Waiting> waiting_;
  std::uint64_t last_wait_ = 0;
};

}  // namespace mesh
