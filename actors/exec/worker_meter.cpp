// Puts a worker into a cgroup where there is one, and turns its totals into news.
#include "exec/worker_meter.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "exec/memory_groups.hpp"
#include "schema/exec.hpp"

namespace mesh {

std::string out_of_memory_words(std::uint64_t limit_bytes) {
  return fmt::format("out of memory: it needed more than its --mem of {}",
                     format_size(limit_bytes));
}

WorkerMeter::~WorkerMeter() {
  if (!group_.empty()) groups_->release(group_);
}

void WorkerMeter::begin(SharedUse& shared, pid_t process, std::uint64_t limit_bytes,
                        std::shared_ptr<MemoryGroups> groups) {
  shared_ = &shared;
  shared.limit_bytes = limit_bytes_ = limit_bytes;
  if (limit_bytes == 0 || !groups) return;
  const auto group = groups->confine(process, limit_bytes);
  if (!group) {
    log::warning("a worker's --mem is enforced by watching: {}", group.error().message);
    return;
  }
  groups_ = std::move(groups);
  group_ = group->path;
  const std::string events = group_ + "/memory.events";
  if (events.size() >= shared.events_path.size()) return;
  std::copy(events.begin(), events.end(), shared.events_path.begin());
  shared.kernel_enforces = group->bounds_swap;
}

void WorkerMeter::report(const Address& to, Context& context) {
  const std::uint64_t cpu_us = std::max(told_cpu_us_, shared_->cpu_us.load());
  const std::uint64_t peak_bytes = std::max(told_peak_bytes_, shared_->peak_rss_bytes.load());
  if (cpu_us == told_cpu_us_ && peak_bytes == told_peak_bytes_) return;
  context.send(to, msg::WorkerUse{.cpu_us = cpu_us - told_cpu_us_, .peak_rss_bytes = peak_bytes});
  told_cpu_us_ = cpu_us;
  told_peak_bytes_ = peak_bytes;
}

bool WorkerMeter::out_of_memory() const {
  if (limit_bytes_ == 0) return false;
  return shared_->out_of_memory != 0 ||
         (!group_.empty() && ooms_in(group_ + "/memory.events") > shared_->ooms_handled);
}

}  // namespace mesh
