// The files and system calls behind a member's load.
#include "fleet/gauges.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/files.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_processes = 100'000;
/// Linux can be built for 8,192 CPUs, and one cpu_set_t holds 1,024.
constexpr std::size_t cpu_sets = 8;
/// cgroups v1 writes "no limit" as a number just below 2^63.
constexpr std::int64_t no_limit_from = std::int64_t{1} << 62U;

CpuSet affinity() {
  std::array<cpu_set_t, cpu_sets> mask{};
  CpuSet cpus;
  if (::sched_getaffinity(::getpid(), sizeof mask, mask.data()) != 0) return cpus;
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
  for (std::size_t cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data()) != 0) {
      cpus.insert(static_cast<std::int64_t>(cpu));
    }
  }
  return cpus;
}

std::optional<ProcessTimes> read_process(int proc, const std::string& pid) {
  const Descriptor file(::openat(proc, (pid + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 2048> text{};
  const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
  if (size <= 0) return std::nullopt;
  return parse_process_times({text.data(), static_cast<std::size_t>(size)});
}

/// Cached files count as free, as they do in MemAvailable.
std::optional<std::int64_t> room_in(const CgroupFolder& group) {
  const auto file = [&](const char* second, const char* first) {
    return read_kernel_file(group.path + "/memory." + (group.version2 ? second : first));
  };
  const auto limit = parse_count(file("max", "limit_in_bytes"));
  if (!limit || *limit >= no_limit_from) return std::nullopt;
  std::int64_t used = parse_count(file("current", "usage_in_bytes")).value_or(0);
  const std::string stat = file("stat", "stat");
  for (const std::string key : {"inactive_file", "active_file"}) {
    used -=
        std::min(used, parse_keyed_count(stat, group.version2 ? key : "total_" + key).value_or(0));
  }
  return std::max<std::int64_t>(*limit - used, 0);
}

}  // namespace

Gauges::Gauges(std::string root) : root_(std::move(root)), cgroups_(cgroup_folders(root_)) {}

std::optional<CpuTimes> Gauges::cpu_times() const {
  return parse_cpu_times(read_kernel_file(root_ + "/proc/stat"), affinity());
}

std::optional<Processes> Gauges::processes() const {
  const auto close = [](DIR* folder) { ::closedir(folder); };
  const std::unique_ptr<DIR, decltype(close)> proc(::opendir((root_ + "/proc").c_str()), close);
  if (!proc) return std::nullopt;
  Processes processes;
  while (const dirent* entry = ::readdir(proc.get())) {
    const std::string name = std::data(entry->d_name);
    const auto pid = parse_count(name);
    if (!pid) continue;
    if (processes.size() == max_processes) return std::nullopt;
    errno = 0;
    if (auto process = read_process(::dirfd(proc.get()), name)) {
      processes[*pid] = std::move(*process);
    } else if (errno == EMFILE || errno == ENFILE) {
      // With some of mesh's processes left out, their work would look foreign.
      return std::nullopt;
    }
  }
  if (processes.empty()) return std::nullopt;
  return processes;
}

std::optional<double> Gauges::pressure(std::string_view resource) const {
  return parse_pressure(read_kernel_file(fmt::format("{}/proc/pressure/{}", root_, resource)));
}

std::optional<std::int64_t> Gauges::free_memory() const {
  const auto kib = parse_keyed_count(read_kernel_file(root_ + "/proc/meminfo"), "MemAvailable:");
  if (!kib) return std::nullopt;
  std::int64_t free = std::min(*kib, no_limit_from / 1024) * 1024;
  for (const CgroupFolder& group : cgroups_) free = std::min(free, room_in(group).value_or(free));
  return free;
}

std::optional<std::int64_t> free_disk(const std::string& folder) {
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0 || disk.f_frsize == 0) return std::nullopt;
  const std::uint64_t blocks = std::min<std::uint64_t>(disk.f_bavail, INT64_MAX / disk.f_frsize);
  return static_cast<std::int64_t>(blocks * disk.f_frsize);
}

}  // namespace mesh
