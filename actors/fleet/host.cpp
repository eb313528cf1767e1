// Asks hwloc for the hardware, and the cgroup files for the limits.
#include "fleet/host.hpp"

#include <hwloc.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <vector>

#include "base/files.hpp"
#include "base/log.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string text_of(const std::string& path) {
  auto text = read_file(path, max_file_bytes);
  return text ? std::move(*text) : std::string{};
}

bool lists(std::string_view commas, const std::string& word) {
  const std::vector<std::string> words = split(commas, ',');
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Nothing for "max" and "-1", which both stand for no limit.
std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc{} || number == 0) return std::nullopt;
  return number;
}

template <class Number>
void tighten(std::optional<Number>& limit, std::optional<Number> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

std::optional<double> cpus_of(std::string_view quota_text, std::string_view period_text) {
  const auto quota = leading_number(quota_text);
  const auto period = leading_number(period_text);
  if (!quota || !period) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

void read_group(const std::string& folder, bool version2, CgroupLimits& limits) {
  if (version2) {
    const std::string both = text_of(folder + "/cpu.max");
    tighten(limits.cpus, cpus_of(both, both.substr(both.find(' ') + 1)));
    tighten(limits.mem_bytes, leading_number(text_of(folder + "/memory.max")));
  } else {
    tighten(limits.cpus,
            cpus_of(text_of(folder + "/cpu.cfs_quota_us"), text_of(folder + "/cpu.cfs_period_us")));
    tighten(limits.mem_bytes, leading_number(text_of(folder + "/memory.limit_in_bytes")));
  }
}

struct CgroupMount {
  /// The group that shows at `point`; in a container, often the container's own.
  std::string top;
  std::string point;
  bool version2 = false;
  std::string options;
};

std::vector<CgroupMount> cgroup_mounts(const std::string& root) {
  std::vector<CgroupMount> mounts;
  for (const std::string& line : split(text_of(root + "/proc/self/mountinfo"), '\n')) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    const std::vector<std::string> place = split(line.substr(0, dash), ' ');
    const std::vector<std::string> kind = split(line.substr(dash + 3), ' ');
    if (place.size() < 5 || kind.size() < 3) continue;
    mounts.push_back({place[3] == "/" ? "" : place[3], place[4], kind[0] == "cgroup2", kind[2]});
  }
  return mounts;
}

void read_ancestry(const std::string& root, const CgroupMount& mount, const std::string& group,
                   CgroupLimits& limits) {
  std::string below =
      (group + "/").starts_with(mount.top + "/") ? group.substr(mount.top.size()) : "";
  const std::string top = root + mount.point;
  for (; below.starts_with('/'); below.resize(below.rfind('/'))) {
    read_group(top + below, mount.version2, limits);
  }
  read_group(top, mount.version2, limits);
}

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

bool read_hardware(msg::Host& host) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return false;
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(
      topology, hwloc_topology_destroy);
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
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
  const std::uint64_t memory = hwloc_get_root_obj(topology)->total_memory;
  if (memory > 0) host.mem_bytes = memory;
  const Bitmap nodes = make_bitmap();
  hwloc_cpuset_to_nodeset(topology, usable.get(), nodes.get());
  host.numa_nodes = std::max(weight_of(nodes), 1U);
  return true;
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  const std::vector<CgroupMount> mounts = cgroup_mounts(root);
  for (const std::string& line : split(text_of(root + "/proc/self/cgroup"), '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    for (const CgroupMount& mount : mounts) {
      const auto both_have = [&](const std::string& controller) {
        return lists(controllers, controller) && lists(mount.options, controller);
      };
      if (mount.version2 ? controllers.empty() : both_have("cpu") || both_have("memory")) {
        read_ancestry(root, mount, line.substr(second + 1), limits);
      }
    }
  }
  return limits;
}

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
