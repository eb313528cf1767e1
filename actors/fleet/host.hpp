// What this host has, within the limits that are set on this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schema/fleet.hpp"

namespace mesh {

/// The tightest limits of a process's cgroups and of their ancestors.
struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<std::uint64_t> mem_bytes;
};

/// For cgroups v1 and v2. `root` stands before every path, those in /proc too.
CgroupLimits read_cgroup_limits(const std::string& root = {});

/// Cuts a host down to the limits: whole CPUs, and at least one.
msg::Host within_limits(msg::Host host, const CgroupLimits& limits);

/// Counts hardware threads inside the affinity mask. It leaves `labels` empty.
msg::Host discover_host();

}  // namespace mesh
