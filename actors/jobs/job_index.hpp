// The job book's awake jobs by state and user, and their sums, so that no watcher walks them all.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "schema/watch.hpp"

namespace mesh {

class Job;

class JobIndex {
 public:
  /// After any change to the job. Its user never changes.
  void note(const Job& job);
  void remove(const Job& job);

  bool contains(JobId id) const { return entries_.contains(id); }
  std::size_t size() const { return entries_.size(); }

  /// What is committed of them.
  msg::JobTotals totals() const;

  /// Adds the newest `count` in one state that the query's user and `before` pass, and `passes`.
  void add_newest(msg::JobState state, const msg::JobPageQuery& query, std::size_t count,
                  const std::function<bool(JobId)>& passes, std::vector<JobId>& found) const;

  MESH_STATE(entries_, all_, by_user_, counts_, sums_)

 private:
  struct ItemCounts {
    std::uint64_t done = 0;
    std::uint64_t failed = 0;
    std::uint64_t dupes = 0;
    std::uint64_t open = 0;

    MESH_STATE(done, failed, dupes, open)
  };

  struct Entry {
    msg::JobState state = msg::JobState::pending;
    ItemCounts items;

    MESH_STATE(state, items)
  };

  using Shelf = std::set<std::pair<msg::JobState, JobId>>;

  void shelve(const Job& job, msg::JobState state);
  void unshelve(const Job& job, msg::JobState state);
  void recount(const ItemCounts& from, const ItemCounts& to);

  std::map<JobId, Entry> entries_;
  Shelf all_;
  // These two have no empty elements.
  std::map<std::string, Shelf> by_user_;
  std::map<msg::JobState, std::uint64_t> counts_;
  ItemCounts sums_;
};

}  // namespace mesh
