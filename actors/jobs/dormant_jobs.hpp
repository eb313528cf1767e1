// The few facts that a replica keeps in memory of each ended job whose rows stay on disk.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "schema/job_book.hpp"
#include "schema/job_chores.hpp"
#include "schema/watch.hpp"

namespace mesh {

class Job;

/// They are kept as they are stored, in pages of neighbouring ids, so a start only reads them.
class DormantJobs {
 public:
  /// Part of the format: a page has one bit for each.
  static constexpr std::uint64_t ids_per_page = 64;

  /// False if the row is damaged.
  bool restore(const msg::Row& row);

  /// The job must not change between these two.
  void add(const Job& job);
  void remove(const Job& job);
  void note_forgotten(JobId id);
  /// Puts the pages that have changed.
  void commit(const std::function<bool(JobId)>& may_be_awake, Applying& applying);

  /// Null for a job that is not dormant.
  const msg::DormantJob* find(JobId id) const;
  /// These two are for a job that is.
  const std::string& user_of(JobId id) const;
  std::vector<JobId> comes_after(JobId id) const;
  JobId with_key(const std::string& user, const std::string& key) const;

  std::uint64_t count() const { return count_; }
  std::uint64_t spec_bytes() const { return spec_bytes_; }
  void add_to(msg::JobTotals& totals) const;
  /// The ids that a start has to look for: every awake job's, 0, and few others.
  RangeSet other_ids() const;

  std::vector<msg::DormantJob> first_after(JobId after, std::size_t count) const;
  /// Adds the newest `count` that the query passes.
  void add_newest(const msg::JobPageQuery& query, std::size_t count,
                  std::vector<JobId>& found) const;

  MESH_STATE(pages_, by_key_, by_state_, count_, spec_bytes_)

 private:
  using KeyHash = std::pair<std::uint64_t, std::uint64_t>;

  static KeyHash hash_of(const std::string& user, const std::string& key);
  void enter(const msg::DormantJob& job);

  /// None is empty, except until `commit`.
  std::map<std::uint64_t, msg::DormantPage> pages_;
  std::map<KeyHash, JobId> by_key_;
  std::vector<std::uint64_t> by_state_ =
      std::vector<std::uint64_t>(std::size(wire::EnumValuesJobState()));
  std::uint64_t count_ = 0;
  std::uint64_t spec_bytes_ = 0;
  /// Empty between commands.
  std::set<std::uint64_t> changed_;
};

}  // namespace mesh
