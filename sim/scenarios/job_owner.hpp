// A simulated user with one job: submits it, follows its results, and checks all that it is told.
#pragma once

#include <map>
#include <optional>

#include "checkers/item_runs.hpp"
#include "scenarios/job_feeder.hpp"
#include "schema/jobs.hpp"
#include "world/items.hpp"

namespace mesh::sim {

/// As World::ask, but not through a member that was invited as a worker. Such a one speaks for one
/// user alone, and may name only itself as the origin of inputs.
void ask_trusted(World& world, const Payload& request, const World::Answered& answered,
                 std::uint64_t id = 0);

class JobOwner {
 public:
  JobOwner(World& world, ItemRuns& runs, msg::JobSpec spec);

  void submit();
  // These do nothing before the submit has been answered.
  void cancel(const RangeSet& items);
  void retry(const RangeSet& items);
  void hold(bool release);
  void modify(msg::JobField field, const msg::JobSpec& values);

  /// Waits for the job's end, then reads all of it again and checks that.
  void conclude();
  bool concluded() const { return concluded_ && outstanding_ == 0; }

  JobId id() const { return id_; }
  /// For an open job, the most that it is given.
  std::uint64_t items() const { return spec_.segments.front().count(); }
  /// As last seen.
  const msg::JobView& view() const { return view_; }

 private:
  struct Standing {
    MemberId member = MemberId::none;
    std::uint32_t attempt = 0;
    bool failed = false;

    bool operator==(const Standing&) const = default;
  };

  void send_submit();
  void start_feeding();
  void follow();
  void take_view(const msg::JobView& view, bool stale);
  void take_results(const msg::Results& page);
  void take_result(const msg::Run& run, std::uint64_t position, const msg::Note* note);
  void check_output(const msg::Output& output, std::uint64_t position);
  void read_all(RangeSet wanted, std::uint64_t failed);
  void check_ending(std::uint64_t standing, std::uint64_t failed);
  void ask(const Payload& request, const World::Answered& answered);
  /// Unless it `must_succeed`, it is refused for a job that has ended.
  void change(const Payload& command, bool must_succeed = true);
  void expect(bool holds, std::string_view what);

  World& world_;
  ItemRuns& runs_;
  msg::JobSpec spec_;
  Items items_;
  JobId id_ = JobId::none;
  /// Of an open job, once that has been submitted.
  std::optional<JobFeeder> feeder_;
  msg::JobView view_;
  std::map<std::uint64_t, Standing> seen_;
  RangeSet unseen_;
  bool cancelled_ = false;
  bool retried_ = false;
  /// Commands and reads of outputs that have not been answered.
  std::uint64_t outstanding_ = 0;
  bool concluding_ = false;
  bool concluded_ = false;
};

}  // namespace mesh::sim
