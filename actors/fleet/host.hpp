// What this host has, within the limits that are set on this process.
#pragma once

#include "base/cgroup.hpp"
#include "schema/fleet.hpp"

namespace mesh {

/// Cuts a host down to the limits: whole CPUs, and at least one.
msg::Host within_limits(msg::Host host, const CgroupLimits& limits);

/// Counts hardware threads inside the affinity mask. It leaves `labels` empty.
msg::Host discover_host();

}  // namespace mesh
