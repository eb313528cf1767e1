// The replicated state of all jobs: it applies their commands and answers questions about them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "jobs/dormant_jobs.hpp"
#include "jobs/job.hpp"
#include "jobs/job_follower.hpp"
#include "jobs/job_index.hpp"
#include "jobs/recalled_jobs.hpp"
#include "policy/policy_book.hpp"

namespace mesh {

class UsageBook;

class JobBook final : public Machine {
 public:
  /// Jobs name blobs and follow the policy. The books are the same replica's. Without `usage`, what
  /// jobs use is not kept.
  JobBook(BlobBook& blobs, PolicyBook& policy, UsageBook* usage = nullptr,
          const DormancySettings& dormancy = {})
      : blobs_(blobs), policy_(policy), usage_(usage), dormancy_(dormancy) {}

  std::vector<msg::Space> restores_from() const override;
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& context) override;
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  // Dormant jobs, in job_dormancy.cpp.

  std::vector<msg::Space> recalls_from() const override;
  std::vector<msg::KeySpan> also_restores() const override;
  bool prepare(const Payload& message) override;
  std::vector<msg::KeySpan> begin_recall(std::uint64_t written) override;
  Result<> end_recall() override;
  /// For a `prepare`: false if the job is dormant, and has to be recalled first.
  bool have(JobId id);
  /// Null if there is none. `have` must have been true for it.
  const Job* look_up(JobId id) const;
  /// For a follower's command that changes its rows of a job, which `have` was true for.
  void note_change(JobId id, Applying& applying);

  /// These two need nothing recalled.
  const Job* awake(JobId id) const;
  Result<std::string> owner_of(JobId id) const;

  /// Those in memory.
  const std::map<JobId, Job>& jobs() const { return jobs_; }
  Error no_such_job(JobId id) const;

  void add(JobFollower& follower) { followers_.push_back(&follower); }
  /// For the gang book: ends a gang's job with a result for each rank.
  void conclude_gang(JobId id, std::vector<msg::Run> results, Applying& applying);

  bool show_state(Archive& archive) override;
  MESH_STATE(dormancy_, jobs_, active_, drowsy_, index_, by_key_, awaited_, spec_bytes_, dormant_,
             reporters_, losses_, last_id_, recalled_, watched_, chores_watched_, waiting_,
             last_wait_)

 private:
  /// A question that is answered when its job has changed, or its time is up.
  struct Waiting {
    Asker asker;
    Payload question;

    MESH_STATE(asker, question)
  };

  Payload on(const msg::SubmitJob& command, Applying& applying);
  Payload on(msg::Report command, Applying& applying);
  Payload on(const msg::ItemsLost& command, Applying& applying);
  Payload on(const msg::EndJob& command, Applying& applying);
  Payload on(const msg::CancelJob& command, Applying& applying);
  Payload on(const msg::RetryJob& command, Applying& applying);
  Payload on(const msg::ForgetJob& command, Applying& applying);

  Result<std::vector<msg::After>> admit_again(const Job& job) const;
  Result<> check_room(std::uint64_t more_bytes) const;

  // In job_steering.cpp.
  Payload on(const msg::HoldJob& command, Applying& applying);
  Payload on(const msg::ModifyJob& command, Applying& applying);

  // Open jobs, in job_adding.cpp.
  Payload on(msg::AddItems command, Applying& applying);
  void serve(const msg::InputsQuery& query, const Asker& asker, bool leading,
             Context& context) const;

  // Jobs that come after others, in job_order.cpp.

  /// The conditions that are not met now. One whose job has ended never will be.
  Result<std::vector<msg::After>> unmet(const std::vector<msg::After>& after) const;
  /// Why one of those never will be, or nothing.
  std::string why_in_vain(const std::vector<msg::After>& awaits) const;
  Result<std::vector<msg::After>> awaits_once_retried(const Job& job) const;
  Result<std::vector<msg::After>> awaits_once_modified(const Job& job,
                                                       const std::vector<msg::After>& after) const;
  /// The first of these that is `target` or comes after it, or none.
  JobId leads_back(const std::vector<msg::After>& after, JobId target) const;
  void link(const Job& job);
  void unlink(const Job& job);
  /// Frees or cancels the jobs that await this one, and those that await them in turn.
  void pass_on_end(JobId first, Applying& applying);

  // Files, images and forgetting, in job_keeping.cpp.
  Payload on(const msg::MarkFetched& command, Applying& applying);
  Payload on(const msg::FoldImage& command, Applying& applying);
  Payload on(const msg::NotePicture& command, Applying& applying);
  Payload on(const msg::LoseBlob& command, Applying& applying);
  Payload on(const msg::ExpireJobs& command, Applying& applying);
  Payload image_of(JobId id) const;
  void tell_archivist(const msg::JobChore& chore, Context& context) const;
  void begin_chores(const Asker& archivist, Context& context);
  msg::JobChores dormant_chores(JobId after) const;
  bool prepare_names(const Payload& message);
  std::vector<JobId> jobs_for(const msg::LoseBlob& command) const;
  void forget(const Job& job, Applying& applying);

  // What jobs use, in job_use.cpp.
  void book_uses(const msg::Report& report, Applying& applying);
  void await_late_use(const Job& job, Applying& applying);
  std::vector<msg::PastUse> past_use(std::uint64_t now_ms) const;

  // In job_dormancy.cpp.

  /// How a command gets a job to change. Null if there is none.
  Job* wake(JobId id, Applying& applying);
  /// `running` until it has ended, and nothing if there is no such job.
  std::optional<msg::JobState> stored_state(JobId id) const;
  std::vector<msg::KeySpan> rows_of(const RangeSet& ids) const;
  /// How many of these, from the first on, one page may recall.
  std::size_t light_enough(const std::vector<JobId>& ids) const;
  void note_drowsy(JobId id);
  /// Leaves the surplus of ended jobs dormant.
  void end_command(Applying& applying);

  /// A job begins and ceases to be awake.
  void enter(const Job& job);
  void leave(const Job& job);
  /// Announces a change, and passes it on if the job has ended.
  void publish(const Job& job, const Payload& news, Applying& applying);
  /// Tells the dispatcher, and answers the questions that were waiting for this.
  void announce(const Job& job, const Payload& news, Context& context);
  /// The news of a job whose items have not changed.
  static Payload standing_of(const Job& job);
  void tell_dispatcher(const Payload& news, Context& context) const;
  void begin_watch(Term term, Context& context);

  // Each returns false, having done nothing, if the answer is still worth waiting for.
  bool answer(const Payload& question, const Asker& asker, bool may_wait, Context& context) const;
  bool answer(const msg::JobsQuery& query, const Asker& asker, bool may_wait,
              Context& context) const;
  bool answer(const msg::ResultsQuery& query, const Asker& asker, bool may_wait,
              Context& context) const;
  /// One more than a page has room for, if there are so many.
  std::vector<JobId> jobs_for(const msg::JobsQuery& query) const;
  /// Ten members' shares take about as much room in a page as a job.
  static std::size_t rows_for(const msg::JobView& view) { return 1 + view.shares.size() / 10; }
  /// Through the dispatcher, if that has something to add.
  void send_views(msg::DescribeJobs found, const Asker& asker, Context& context) const;

  // Those who watch the fleet, in job_watching.cpp.
  bool serve_watcher(const Payload& message, const Asker& asker, Context& context) const;
  void serve(const msg::JobTotalsQuery& query, const Asker& asker, Context& context) const;
  void serve(const msg::JobPageQuery& query, const Asker& asker, Context& context) const;
  void serve(const msg::SiftJobs& sifted, const Asker& asker, Context& context) const;
  void serve(const msg::MembersWorkQuery& query, const Asker& asker, Context& context) const;
  void serve(msg::MembersWork work, const Asker& asker, Context& context) const;
  void serve(const msg::JobTimelineQuery& query, const Asker& asker, Context& context) const;
  /// Newest first, and one more than a page if there are so many.
  std::vector<JobId> jobs_for(const msg::JobPageQuery& query) const;
  std::vector<JobId> jobs_for(const msg::SiftJobs& sifted) const;
  std::vector<JobId> with_dormant(std::vector<JobId> found, const msg::JobPageQuery& query) const;
  msg::DescribeJobs page_of(const std::vector<JobId>& found, std::size_t limit,
                            std::uint64_t wall_ms) const;

  BlobBook& blobs_;
  PolicyBook& policy_;
  UsageBook* usage_;
  std::vector<JobFollower*> followers_;
  DormancySettings dormancy_;
  /// The awake ones, and those of the dormant that are recalled or being read.
  std::map<JobId, Job> jobs_;

  // Of the awake jobs.
  std::set<JobId> active_;
  /// They have ended, and could be dormant.
  std::set<JobId> drowsy_;
  /// Those that the command in hand may have changed.
  std::vector<JobId> touched_;
  JobIndex index_;
  /// By user and key.
  std::map<std::pair<std::string, std::string>, JobId> by_key_;
  /// A job that has not ended, and one that awaits it and has not ended either.
  std::set<std::pair<JobId, JobId>> awaited_;
  std::uint64_t spec_bytes_ = 0;

  DormantJobs dormant_;
  std::map<MemberId, msg::Reporter> reporters_;
  std::map<MemberId, msg::MemberLosses> losses_;
  JobId last_id_ = JobId::none;

  // Not replicated.
  RecalledJobs recalled_;
  bool watched_ = false;
  bool chores_watched_ = false;
  std::map<std::pair<JobId, std::uint64_t>, Waiting> waiting_;
  std::uint64_t last_wait_ = 0;
};

}  // namespace mesh
