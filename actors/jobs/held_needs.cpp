// What one slot of a job takes on its member, how that changes, and the CPUs of a pinned one.
#include <algorithm>

#include "jobs/held_job.hpp"

namespace mesh {

HeldJob::Needs HeldJob::needs_of(const msg::JobSpec& spec) const {
  Needs needs{.slot = slot_on(demand_of(spec), kernel_, shop_.self, lane_.cards)};
  needs.pinned = spec.pin_cores && needs.slot.cpus > 0;
  if (lane_.variant < spec.programs.size())
    needs.context.cards = std::exchange(needs.slot.cards, {});
  return needs;
}

void HeldJob::revise(const msg::JobSpec& spec, Bytes encoded) {
  revision_ = spec.revision;
  rank_ = rank_of(id_, spec);
  start_.spec = std::move(encoded);
  for (auto& [key, worker] : workers_) worker.outdated = true;
  needs_ = needs_of(spec);
}

bool HeldJob::take_on_needs() {
  if (busy_workers_ > 0) return slot_ == needs_.slot;
  slot_ = needs_.slot;
  return true;
}

std::uint64_t HeldJob::most_slots() const {
  return std::min(slots_that_fit(shop_.capacity, {}, needs_.slot),
                  slots_that_fit(shop_.capacity, {}, needs_.context));
}

std::string HeldJob::why_it_cannot_pin() const {
  const std::uint64_t offered = shop_.cores.offered();
  if (!needs_.pinned || offered >= needs_.slot.cpus) return "";
  const bool shared = offered < shop_.self.host.front().layout.size();
  return fmt::format("can pin {} of the {} that --cores asks for{}", offered, needs_.slot.cpus,
                     shared ? ", since other members on its host have the rest" : "");
}

std::uint64_t HeldJob::free_slots() const {
  const std::uint64_t room = slots_that_fit(shop_.capacity, shop_.used, slot_);
  return needs_.pinned ? std::min(room, shop_.cores.unused() / needs_.slot.cpus) : room;
}

std::string HeldJob::hindrance() const {
  if (!shortage_.empty()) return shortage_;
  if (busy_workers_ < std::min(slots_, runnable())) {
    if (slot_ != needs_.slot) return "waits for the items that started before the job was modified";
    if (needs_.pinned && shop_.cores.unused() < slot_.cpus) {
      return fmt::format("has too few CPUs left to pin: {} of {}", shop_.cores.unused(),
                         shop_.cores.offered());
    }
  }
  return shop_.large_outputs.shortage();
}

void HeldJob::pin(Worker& worker) {
  if (!needs_.pinned) return;
  const NumaNodes near = nodes_near(shop_.self.host.front(), needs_.cards());
  worker.cpus = shop_.cores.take(slot_.cpus, near, worker.cpus).value();
}

}  // namespace mesh
