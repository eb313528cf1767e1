// The tunable numbers of what the job book keeps of many jobs, and passes on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct BookSettings {
  /// Of all jobs together, since each replica has them in memory.
  std::uint64_t max_all_spec_bytes = std::uint64_t{2} << 30U;
  /// A job's record lists those that it still awaits, and is written again as each one ends.
  std::size_t max_after = 1000;
  /// How many of them a reason names.
  std::size_t after_named = 5;
  /// A new dispatcher takes one part in one step.
  std::size_t jobs_per_part = 1000;
  /// A failure this soon may be the member's fault, and not the item's.
  Duration quick_failure = 5s;
};

constexpr BookSettings book_settings;

}  // namespace mesh
