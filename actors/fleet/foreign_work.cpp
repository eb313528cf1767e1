// Foreign work is what remains of the CPUs' time when mesh's and the kernel's is taken away. That
// way it includes processes that are hidden, and those too brief to be seen.
#include "fleet/foreign_work.hpp"

#include <algorithm>

namespace mesh {
namespace {

/// A table is not read in one instant, so ids that are used again can make a circle.
constexpr int max_generations = 1024;

const ProcessTimes* find(const Processes& processes, std::int64_t pid) {
  const auto found = processes.find(pid);
  return found == processes.end() ? nullptr : &found->second;
}

const ProcessTimes* find_same(const Processes& processes, const ProcessTimes& process) {
  const ProcessTimes* found = find(processes, process.pid);
  return found != nullptr && found->started == process.started ? found : nullptr;
}

/// The process itself or its nearest ancestor that passes a test.
template <class Test>
const ProcessTimes* nearest(const Processes& processes, const ProcessTimes& process, Test passes) {
  const ProcessTimes* one = &process;
  for (int generation = 0; one != nullptr && generation < max_generations; ++generation) {
    if (passes(*one)) return one;
    one = find(processes, one->parent);
  }
  return nullptr;
}

bool is_own(const Processes& processes, const ProcessTimes& process, std::int64_t self) {
  if (process.kernel_thread || process.name == "mesh") return true;
  return nearest(processes, process, [&](const ProcessTimes& one) {
           return one.pid == self || one.name == "mesh-node" || one.name == "mesh-worker";
         }) != nullptr;
}

/// A process that is reaped brings its parent the ticks of its whole life. These are the ticks
/// that had been counted already, by the id of the ancestor that they have come to.
std::map<std::int64_t, std::int64_t> counted_already(const Processes& before,
                                                     const Processes& after) {
  std::map<std::int64_t, std::int64_t> counted;
  const auto lives = [&](const ProcessTimes& one) { return find_same(after, one) != nullptr; };
  for (const auto& [pid, process] : before) {
    const ProcessTimes* heir = nearest(before, process, lives);
    if (heir != nullptr && heir != &process) {
      counted[heir->pid] += process.ticks + process.reaped_ticks;
    }
  }
  return counted;
}

}  // namespace

WorkDone work_between(const HostTimes& before, const HostTimes& after, std::int64_t self) {
  auto counted = counted_already(before.processes, after.processes);
  std::int64_t own = 0;
  std::int64_t own_here = 0;
  std::int64_t foreign_elsewhere = 0;
  for (const auto& [pid, process] : after.processes) {
    std::int64_t ticks = process.ticks + process.reaped_ticks;
    if (const ProcessTimes* earlier = find_same(before.processes, process)) {
      const std::int64_t reaped = process.reaped_ticks - earlier->reaped_ticks - counted[pid];
      ticks = process.ticks - earlier->ticks + std::max<std::int64_t>(reaped, 0);
    }
    if (ticks <= 0) continue;
    const bool here = after.cpus.cpus.contains(process.last_cpu);
    if (is_own(after.processes, process, self)) {
      own += ticks;
      if (here) own_here += ticks;
    } else if (!here) {
      foreign_elsewhere += ticks;
    }
  }
  // The last CPU of a process only hints at where it ran. The first estimate does not depend on
  // where mesh's work ran, and the second not on foreign work being visible. For a member that may
  // run on every CPU they are the same.
  const std::int64_t everywhere = after.cpus.work_everywhere - before.cpus.work_everywhere;
  const std::int64_t here = after.cpus.work - before.cpus.work;
  return {.foreign = std::min(everywhere - own - foreign_elsewhere, here - own_here), .own = own};
}

}  // namespace mesh
