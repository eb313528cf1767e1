// Asks hwloc for the hardware, and cuts that down to the limits.
#include "fleet/host.hpp"

#include <hwloc.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/log.hpp"

namespace mesh {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap make_bitmap() {
  return {hwloc_bitmap_alloc(), hwloc_bitmap_free};
}

std::uint32_t weight_of(const Bitmap& bitmap) {
  return static_cast<std::uint32_t>(std::max(hwloc_bitmap_weight(bitmap.get()), 0));
}

std::vector<msg::CoreKind> core_kinds(hwloc_topology_t topology, const Bitmap& usable) {
  std::vector<msg::CoreKind> kinds;
  for (int index = 0; index < hwloc_cpukinds_get_nr(topology, 0); ++index) {
    const Bitmap cpus = make_bitmap();
    msg::CoreKind kind{.name = fmt::format("kind {}", index)};
    unsigned count = 0;
    hwloc_info_s* infos = nullptr;
    if (hwloc_cpukinds_get_info(topology, static_cast<unsigned>(index), cpus.get(),
                                &kind.efficiency, &count, &infos, 0) != 0) {
      continue;
    }
    for (const hwloc_info_s& info : std::span{infos, count}) {
      if (std::string_view{info.name} == "CoreType") kind.name = info.value;
    }
    hwloc_bitmap_and(cpus.get(), cpus.get(), usable.get());
    kind.cpus = weight_of(cpus);
    kind.efficiency = std::max(kind.efficiency, 0);
    if (kind.cpus > 0) kinds.push_back(std::move(kind));
  }
  return kinds;
}

std::vector<msg::Cpu> layout_of(hwloc_topology_t topology, const Bitmap& usable) {
  std::vector<msg::Cpu> layout;
  for (int cpu = hwloc_bitmap_first(usable.get()); cpu >= 0;
       cpu = hwloc_bitmap_next(usable.get(), cpu)) {
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(topology, static_cast<unsigned>(cpu));
    if (thread == nullptr) continue;
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
    // The kernel's own numbers of cores repeat in each package.
    const int first_thread = core == nullptr ? cpu : hwloc_bitmap_first(core->cpuset);
    const int node = std::max(hwloc_bitmap_first(thread->nodeset), 0);
    layout.emplace_back(cpu, first_thread, node);
  }
  return layout;
}

bool read_hardware(msg::Host& host) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return false;
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(
      topology, hwloc_topology_destroy);
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  // A NUMA node hangs from one of these, and without them would seem to have every CPU.
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  // The x86 component would move this thread to every CPU in turn, to learn what Linux says too.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  const Bitmap usable = make_bitmap();
  if (hwloc_topology_load(topology) != 0 ||
      hwloc_get_cpubind(topology, usable.get(), HWLOC_CPUBIND_THREAD) != 0) {
    return false;
  }
  hwloc_bitmap_and(usable.get(), usable.get(), hwloc_topology_get_allowed_cpuset(topology));
  if (weight_of(usable) == 0) return false;
  host.cpus = weight_of(usable);
  host.core_kinds = core_kinds(topology, usable);
  host.layout = layout_of(topology, usable);
  const std::uint64_t memory = hwloc_get_root_obj(topology)->total_memory;
  if (memory > 0) host.mem_bytes = memory;
  const Bitmap nodes = make_bitmap();
  hwloc_cpuset_to_nodeset(topology, usable.get(), nodes.get());
  host.numa_nodes = std::max(weight_of(nodes), 1U);
  return true;
}

}  // namespace

msg::Host within_limits(msg::Host host, const CgroupLimits& limits) {
  if (limits.cpus && *limits.cpus < host.cpus) host.cpus = static_cast<std::uint32_t>(*limits.cpus);
  host.cpus = std::max(host.cpus, 1U);
  host.mem_bytes = std::min(host.mem_bytes, limits.mem_bytes.value_or(host.mem_bytes));
  return host;
}

msg::Host discover_host() {
  utsname names{};
  ::uname(&names);
  msg::Host host{.hostname = std::data(names.nodename),
                 .arch = std::data(names.machine),
                 .cpus = 1,
                 .mem_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
                              static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)),
                 .numa_nodes = 1};
  if (!read_hardware(host)) log::warning("hwloc cannot count this host's CPUs; say --cpus N");
  if (host.core_kinds.empty()) host.core_kinds.push_back({.name = "kind 0", .cpus = host.cpus});
  return within_limits(std::move(host), read_cgroup_limits());
}

}  // namespace mesh
