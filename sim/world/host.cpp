// What a host has stored, what its CPUs are asked for, and whether a fault has touched it.
#include "world/host.hpp"

#include <algorithm>

#include "store/segmented_value.hpp"

namespace mesh::sim {

std::unique_ptr<Disk> Host::mount() const {
  if (!segments) return disk->mount();
  return make_segmented_disk(disk->mount(), segments->mount(), tiny_segments);
}

Result<Bytes> Host::value_of(ByteView row) const {
  if (!segments || !is_segmented(row)) return to_bytes(row);
  Bytes value;
  if (auto read = assemble_value(row, *segments->mount(), value); !read) return read.error();
  return value;
}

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
