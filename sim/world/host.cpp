// What a host's CPUs are asked for, and whether a fault has touched it.
#include "world/host.hpp"

#include <algorithm>

namespace mesh::sim {

double Host::foreign_demand() const {
  return owner_present ? std::max(background, 0.9) : background;
}

double Host::demand() const {
  auto cpus = static_cast<double>(item_cpus);
  for (const auto& [instance, copy] : copies) cpus += copy->running ? copy->cpus : 0;
  return foreign_demand() + cpus / std::max(record.host.front().cpus, 1U);
}

bool Host::harmed_since(Instant truth) const {
  return harmed >= truth || cut_off || removed || blobs->full || power == Power::paused ||
         (!has_process() && !stopped_cleanly);
}

}  // namespace mesh::sim
