// Which dormant jobs a replica has in memory, which it lacks, and which it lets go. No command's
// outcome depends on any of this.
#pragma once

#include <map>
#include <vector>

#include "base/ids.hpp"
#include "base/ranges.hpp"
#include "base/state.hpp"
#include "jobs/book_settings.hpp"

namespace mesh {

class RecalledJobs {
 public:
  /// Whether it is in memory. If so it outlasts the next `trim`, and if not it is lacking.
  bool want(JobId id);
  bool holds(JobId id) const { return held_.contains(id); }

  /// `changed_at` is the last entry of the log that may have changed its rows.
  void hold(JobId id, std::uint64_t bytes, std::uint64_t changed_at);
  void release(JobId id);

  /// Releases the least recently wanted, of those whose rows are on disk, and returns them.
  std::vector<JobId> trim(const DormancySettings& settings, std::uint64_t written);

  /// Those that were lacking are on their way, until `end_reading`.
  const RangeSet& begin_reading();
  RangeSet end_reading();

  MESH_STATE(held_, bytes_, lacking_, reading_, trims_)

 private:
  struct Held {
    std::uint64_t bytes = 0;
    std::uint64_t changed_at = 0;
    /// The count of trims when it was last wanted.
    std::uint64_t wanted_at = 0;

    MESH_STATE(bytes, changed_at, wanted_at)
  };

  std::map<JobId, Held> held_;
  std::uint64_t bytes_ = 0;
  RangeSet lacking_;
  RangeSet reading_;
  std::uint64_t trims_ = 0;
};

}  // namespace mesh
