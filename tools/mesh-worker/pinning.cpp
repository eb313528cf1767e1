// Sets the affinity of every thread.
#include "pinning.hpp"

#include <sched.h>

#include <set>

#include "base/error.hpp"
#include "exec/processes.hpp"

namespace mesh::worker {
namespace {

/// A thread that starts from one that is not yet pinned is found in the next round.
constexpr int most_rounds = 8;

bool pin(pid_t thread, const BatchSlot::CpuMask& mask) {
  return ::sched_setaffinity(thread, sizeof mask, reinterpret_cast<const cpu_set_t*>(&mask)) == 0;
}

/// The kernel quietly leaves out the CPUs that are offline or outside the cgroup.
bool is_pinned_to(const BatchSlot::CpuMask& mask) {
  BatchSlot::CpuMask granted{};
  return ::sched_getaffinity(0, sizeof granted, reinterpret_cast<cpu_set_t*>(&granted)) == 0 &&
         granted == mask;
}

std::string list_of(const BatchSlot::CpuMask& mask) {
  std::string list;
  for (std::size_t cpu = 0; cpu < BatchSlot::max_cpus; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof mask, reinterpret_cast<const cpu_set_t*>(&mask))) continue;
    list += (list.empty() ? "" : ",") + std::to_string(cpu);
  }
  return list;
}

}  // namespace

bool Pinning::follow(const BatchSlot& slot, Channel& channel) {
  if (!slot.pinned || slot.cpus == mask_) return false;
  mask_ = slot.cpus;
  list_ = list_of(mask_);
  if (!pin(0, mask_) || !is_pinned_to(mask_)) {
    channel.refuse(msg::Refusal::missing,
                   fmt::format("cannot pin to CPUs {}, which are not all its own any more; start "
                               "the member again",
                               list_));
  }
  std::set<pid_t> pinned;
  for (int round = 0; round < most_rounds; ++round) {
    const std::size_t before = pinned.size();
    for (const pid_t thread : threads_of_family()) {
      if (pinned.insert(thread).second) pin(thread, mask_);
    }
    if (pinned.size() == before) break;
  }
  return true;
}

}  // namespace mesh::worker
