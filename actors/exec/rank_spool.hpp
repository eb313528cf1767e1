// Where a rank's process leaves its checkpoints for the member, which takes no path from it.
#pragma once

#include <cstdint>
#include <string>

namespace mesh {

/// `number` counts those that the life with this batch serial has handed over before.
inline std::string rank_spool_path(const std::string& prefix, std::uint64_t serial,
                                   std::uint64_t number) {
  return prefix + "-" + std::to_string(serial) + "-" + std::to_string(number) + ".checkpoint";
}

}  // namespace mesh
