// How the names of one worker's spool files begin.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace mesh {

/// No two calls in one process give the same.
inline std::string new_spool_prefix(const std::string& folder, const char* kind) {
  static std::atomic<std::uint64_t> workers = 0;
  return folder + "/" + kind + std::to_string(++workers);
}

}  // namespace mesh
