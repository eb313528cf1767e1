// Tells the CPU time of a host's owner from that of its members and of the kernel.
#pragma once

#include <cstdint>
#include <map>

#include "fleet/proc_text.hpp"

namespace mesh {

/// By id.
using Processes = std::map<std::int64_t, ProcessTimes>;

/// The CPUs and the processes at nearly one moment.
struct HostTimes {
  CpuTimes cpus;
  Processes processes;
};

/// Clock ticks between two moments.
struct WorkDone {
  /// On this member's CPUs, by whoever is not mesh or the kernel. The CPUs and the processes are
  /// counted in different ways, so it can be slightly below zero.
  std::int64_t foreign = 0;
  /// Anywhere on the host, by mesh and the kernel.
  std::int64_t own = 0;
};

/// mesh is the process `self`, any `mesh-node` or `mesh-worker`, all that descends from those, and
/// the command line `mesh` itself. Processes that cannot be seen are foreign.
WorkDone work_between(const HostTimes& before, const HostTimes& after, std::int64_t self);

}  // namespace mesh
