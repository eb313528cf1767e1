// What a lane uses on its member: the time for which it holds slots, and what its workers measure.
#include "jobs/held_job.hpp"

namespace mesh {

void HeldJob::book_time(std::uint64_t elapsed_us, Instant now) {
  if (busy_workers_ == 0 || elapsed_us == 0) return;
  std::uint64_t gpu_millis = 0;
  for (const auto& [device, millis] : needs_.cards()) gpu_millis += millis;
  const std::uint64_t wall_us = elapsed_us * busy_workers_;
  shop_.outbox.add_use(
      {id_, 0, wall_us, wall_us * slot_.cpus, wall_us * gpu_millis / whole_card, 0}, now);
}

void HeldJob::on(std::uint64_t /*key*/, const msg::WorkerUse& use, Context& context) {
  shop_.outbox.add_use({id_, use.cpu_us, 0, 0, 0, use.peak_rss_bytes}, context.now());
}

}  // namespace mesh
