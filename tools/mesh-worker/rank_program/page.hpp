// The memory that a rank's program shares with the worker's process, which stays outside it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "exec/worker_memory.hpp"

namespace mesh::worker {

struct RankPage {
  enum class Ending : std::uint8_t { none, returned, failed };

  /// Set by the worker's process, with the number of the file, and cleared at a safe point.
  std::atomic<std::uint32_t> save_wanted = 0;
  std::uint32_t save_number = 0;

  /// These two are written before RankAtRest. `copy` is the process that writes the view, or 0 if
  /// that has been done.
  std::uint64_t view_bytes = 0;
  pid_t copy = 0;
  /// By whoever writes the view. The error is an errno, and ECANCELED until it has finished.
  std::uint32_t view_sum = 0;
  int view_error = 0;

  /// By the program's process, just before it exits.
  Ending ending = Ending::none;
  std::int64_t result = 0;
  std::array<char, max_why_bytes> why{};
};

}  // namespace mesh::worker
