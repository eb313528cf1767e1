// What a worker's process and its actor share about CPU time and the memory limit.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace mesh {

struct SharedUse {
  // The actor writes these, before the process has its first frame.

  /// The job's --mem, or 0.
  std::uint64_t limit_bytes;
  /// The path of its cgroup's memory.events, or empty. A NUL ends it.
  std::array<char, 1024> events_path;
  /// The cgroup bounds memory and swap, so nobody need watch them.
  bool kernel_enforces;

  // The process writes these.

  /// Over its whole life. Both only grow.
  std::atomic<std::uint64_t> cpu_us;
  std::atomic<std::uint64_t> peak_rss_bytes;
  /// How often the cgroup had run out when the process last dealt with that.
  std::atomic<std::uint64_t> ooms_handled;
  /// Set by a keeper that ends its program for passing the limit.
  std::atomic<std::uint32_t> out_of_memory;
};

}  // namespace mesh
