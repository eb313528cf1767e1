// What the kernel says of CPUs, processes and memory, parsed from the text of its files.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace mesh {

using CpuSet = std::set<std::int64_t>;

/// Clock ticks since the boot, summed over the CPUs that a member may run on.
struct CpuTimes {
  CpuSet cpus;
  std::int64_t total = 0;
  std::int64_t idle = 0;
  /// Spent by processes: not on interrupts, and not stolen by a hypervisor.
  std::int64_t work = 0;
  /// The same over all CPUs of the host.
  std::int64_t work_everywhere = 0;
};

/// From /proc/stat. If it lists none of `allowed`, as a container's may not, all its CPUs count.
std::optional<CpuTimes> parse_cpu_times(std::string_view text, const CpuSet& allowed);

struct ProcessTimes {
  std::int64_t pid = 0;
  std::int64_t parent = 0;
  std::string name;
  bool kernel_thread = false;
  /// Tells apart the processes that have had one id.
  std::int64_t started = 0;
  /// Clock ticks of its threads, and of all the descendants that it has reaped.
  std::int64_t ticks = 0;
  std::int64_t reaped_ticks = 0;
  std::int64_t last_cpu = 0;
};

/// From /proc/PID/stat.
std::optional<ProcessTimes> parse_process_times(std::string_view text);

/// From a file in /proc/pressure: the share of the last ten seconds in which some task waited.
std::optional<double> parse_pressure(std::string_view text);

/// The number at the start of a text.
std::optional<std::int64_t> parse_count(std::string_view text);

/// The number on the line whose first word is `key`, as in /proc/meminfo and memory.stat.
std::optional<std::int64_t> parse_keyed_count(std::string_view text, std::string_view key);

}  // namespace mesh
