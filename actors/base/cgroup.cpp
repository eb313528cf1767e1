// Reads the cgroup files of this process.
#include "base/cgroup.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/cgroup_folders.hpp"
#include "base/files.hpp"
#include "base/scanning.hpp"

namespace mesh {
namespace {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) parts.emplace_back(take_until(text, separator));
  return parts;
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
    const std::string both = read_kernel_file(folder + "/cpu.max");
    tighten(limits.cpus, cpus_of(both, both.substr(both.find(' ') + 1)));
    tighten(limits.mem_bytes, leading_number(read_kernel_file(folder + "/memory.max")));
  } else {
    tighten(limits.cpus, cpus_of(read_kernel_file(folder + "/cpu.cfs_quota_us"),
                                 read_kernel_file(folder + "/cpu.cfs_period_us")));
    tighten(limits.mem_bytes, leading_number(read_kernel_file(folder + "/memory.limit_in_bytes")));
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
  for (const std::string& line : split(read_kernel_file(root + "/proc/self/mountinfo"), '\n')) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    const std::vector<std::string> place = split(line.substr(0, dash), ' ');
    const std::vector<std::string> kind = split(line.substr(dash + 3), ' ');
    if (place.size() < 5 || kind.size() < 3) continue;
    mounts.push_back({place[3] == "/" ? "" : place[3], place[4], kind[0] == "cgroup2", kind[2]});
  }
  return mounts;
}

void add_ancestry(const std::string& root, const CgroupMount& mount, const std::string& group,
                  std::vector<CgroupFolder>& folders) {
  std::string below =
      (group + "/").starts_with(mount.top + "/") ? group.substr(mount.top.size()) : "";
  const std::string top = root + mount.point;
  for (; below.starts_with('/'); below.resize(below.rfind('/'))) {
    folders.push_back({top + below, mount.version2});
  }
  folders.push_back({top, mount.version2});
}

}  // namespace

std::vector<CgroupFolder> cgroup_folders(const std::string& root) {
  std::vector<CgroupFolder> folders;
  const std::vector<CgroupMount> mounts = cgroup_mounts(root);
  for (const std::string& line : split(read_kernel_file(root + "/proc/self/cgroup"), '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    for (const CgroupMount& mount : mounts) {
      const auto both_have = [&](const std::string& controller) {
        return lists(controllers, controller) && lists(mount.options, controller);
      };
      if (mount.version2 ? controllers.empty() : both_have("cpu") || both_have("memory")) {
        add_ancestry(root, mount, line.substr(second + 1), folders);
      }
    }
  }
  return folders;
}

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  for (const CgroupFolder& folder : cgroup_folders(root)) {
    read_group(folder.path, folder.version2, limits);
  }
  return limits;
}

}  // namespace mesh
