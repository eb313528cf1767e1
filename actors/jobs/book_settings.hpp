// The tunable numbers of what the job book keeps of many jobs, and passes on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

struct BookSettings {
  /// Of all jobs together, since each replica may need them in memory.
  std::uint64_t max_all_spec_bytes = std::uint64_t{2} << 30U;
  /// A job's record lists those that it still awaits, and is written again as each one ends.
  std::size_t max_after = 1000;
  /// How many of them a reason names.
  std::size_t after_named = 5;
  /// A new dispatcher takes one part in one step.
  std::size_t jobs_per_part = 1000;
  /// A job stays this long after a fetch, unless its own time is shorter.
  Duration kept_after_fetch = 5min;
  /// A page of jobs ends once its dormant ones weigh this, since a command may wait for their read.
  std::uint64_t page_recall_bytes = std::uint64_t{8} << 20U;
  /// A new archivist learns of so many dormant jobs at a time.
  std::size_t chores_per_page = 2048;
  /// A failure this soon may be the member's fault, and not the item's.
  Duration quick_failure = 5s;
};

constexpr BookSettings book_settings;

struct DormancySettings {
  /// The jobs that ended last stay in memory, up to twice as many as this. They are the ones that
  /// users ask about, and a start loads them.
  std::size_t awake_jobs = 32;
  /// Dormant jobs that were asked about stay too: a watcher's largest page, and their weight.
  std::uint64_t recalled_jobs = 1536;
  std::uint64_t recalled_bytes = std::uint64_t{16} << 20U;

  MESH_STATE(awake_jobs, recalled_jobs, recalled_bytes)
};

}  // namespace mesh
