// Judges a module's image as the driver would, and finds the twin that stands for its kernels.
#pragma once

#include <string>

#include "gpu/cuda_api.hpp"

namespace fake {

struct LoadedImage {
  mesh::gpu::cuda::Status status = 0;
  std::string log;
  /// From dlopen. Null for a sound image that has no twin, and so no kernels.
  void* twin = nullptr;
};

/// An image's twin is the one that was built beside it, or whose source it names.
LoadedImage load_image(const void* image);

}  // namespace fake
