// The limits that cgroups set on this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mesh {

/// The tightest limits of a process's cgroups and of their ancestors.
struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<std::uint64_t> mem_bytes;
};

/// For cgroups v1 and v2. `root` stands before every path, those in /proc too.
CgroupLimits read_cgroup_limits(const std::string& root = {});

}  // namespace mesh
