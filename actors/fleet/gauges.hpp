// Reads how a host is doing from /proc, its cgroups and its disk.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cgroup_folders.hpp"
#include "fleet/foreign_work.hpp"

namespace mesh {

/// Whatever cannot be read is unknown.
class Gauges {
 public:
  /// `root` stands before the paths of /proc and of cgroups.
  explicit Gauges(std::string root);

  /// Over this process's affinity mask as it is now.
  std::optional<CpuTimes> cpu_times() const;
  /// Nothing if there are none, or too many.
  std::optional<Processes> processes() const;
  /// `resource` is "cpu" or "memory".
  std::optional<double> pressure(std::string_view resource) const;
  /// What could be had without swapping, within the limits of this process's cgroups.
  std::optional<std::int64_t> free_memory() const;

 private:
  std::string root_;
  std::vector<CgroupFolder> cgroups_;
};

/// The bytes that an ordinary user may still write there.
std::optional<std::int64_t> free_disk(const std::string& folder);

}  // namespace mesh
