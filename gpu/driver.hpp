// Loads the CUDA driver into this process, and lists its cards. Only for processes that may hang or
// crash with it, and that do not fork afterwards.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/cuda_api.hpp"
#include "gpu/trouble.hpp"
#include "schema/fleet.hpp"

namespace mesh::gpu {

struct Inventory {
  /// As Host.cuda_version.
  std::uint32_t cuda_version = 0;
  /// Those that CUDA_VISIBLE_DEVICES lets through, by their ordinals.
  std::vector<msg::Gpu> cards;
};

/// The driver reads CUDA_VISIBLE_DEVICES at the first call, and never again.
Checked<Inventory> start_driver();

/// Once start_driver has succeeded.
const cuda::Api& driver();

/// The reason names the call, and has the driver's name and words for the status.
Checked<> check(cuda::Status status, std::string_view call);

/// "13.0" for 13000.
std::string version_text(std::uint32_t cuda_version);

}  // namespace mesh::gpu

/// Calls the driver, and gives a Checked<>.
#define MESH_CUDA(function, ...) \
  ::mesh::gpu::check(::mesh::gpu::driver().function(__VA_ARGS__), #function)
