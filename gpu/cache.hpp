// A folder of compiled kernels, which any number of processes may use at once. It only saves time,
// so whatever goes wrong with it is a miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mesh::gpu {

struct KernelCache {
  /// Made when it is first needed. Empty for no cache.
  std::string folder;
  /// Beyond either, those that were used longest ago are removed.
  std::uint64_t max_bytes = std::uint64_t{256} << 20U;
  std::size_t max_entries = 256;

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& image) const;
};

}  // namespace mesh::gpu
