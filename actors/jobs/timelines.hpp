// The leader's bounded memory of the leases that have ended, and of each job's rate over time.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "jobs/open_job.hpp"
#include "schema/watch.hpp"

namespace mesh {

/// How many of its items have results, or are said to be done.
std::uint64_t done_in(const Loan& loan);

/// Counts results in equal intervals, which widen so that a job's whole life fits.
class RateSeries {
 public:
  explicit RateSeries(Instant start = {});

  void add(Instant now, std::uint64_t count);
  /// The end of each interval that is complete by `until`, and its rate. With `is_final`, what is
  /// left joins the last of them.
  std::vector<std::pair<Instant, double>> points(Instant until, bool is_final) const;
  Instant last() const { return last_; }

  MESH_STATE(start_, last_, interval_, counts_)

 private:
  void reach(Instant now);

  Instant start_;
  Instant last_;
  Duration interval_;
  std::vector<std::uint64_t> counts_;
};

class Timelines {
 public:
  void note_end(const Loan& loan, msg::LeaseEnding ending, Instant now);
  /// Items have got their results. The job's rates begin at `lent` if it has none so far.
  void count(JobId job, std::uint64_t items, Instant lent, Instant now);

  /// `open` has the job's loans that have not ended. The rates of a job that is `over` end with
  /// its last result.
  msg::JobTimeline of(JobId job, const std::vector<const Loan*>& open, bool over, Instant now,
                      std::uint64_t wall_ms) const;

  MESH_STATE(pasts_, leases_)

 private:
  struct Entry {
    LeaseId lease = LeaseId::none;
    MemberId member = MemberId::none;
    MemberId victim = MemberId::none;
    Instant start;
    Instant end;
    std::uint64_t items = 0;
    std::uint64_t done = 0;
    msg::LeaseEnding ending = msg::LeaseEnding::open;

    MESH_STATE(lease, member, victim, start, end, items, done, ending)
  };

  struct Past {
    /// In the order of their ends.
    std::list<Entry> leases;
    /// The end of the latest that has been dropped.
    std::optional<Instant> dropped;
    std::optional<RateSeries> rates;

    MESH_STATE(leases, dropped, rates)
  };

  static Entry entry_of(const Loan& loan, msg::LeaseEnding ending, Instant end);
  Past& touch(JobId job);
  /// Forgets the jobs that have been quiet for longest, until the rest fits.
  void make_room();

  /// In the order of their latest news.
  ArrivalMap<JobId, Past> pasts_;
  std::uint64_t leases_ = 0;
};

}  // namespace mesh
