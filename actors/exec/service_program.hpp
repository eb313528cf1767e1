// What a service's program declares about itself, read from its file without loading it.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace mesh {

struct ServiceDeclaration {
  std::uint32_t layout = 0;
  std::uint64_t view_limit_bytes = 0;
  /// As `uname -m` prints it.
  std::string arch;
  bool device_view = false;
};

/// What sdk/include/mesh/gpu_service.h has a service export.
constexpr const char* service_kernels_symbol = "mesh_service_kernels";
constexpr const char* service_kernels_size_symbol = "mesh_service_kernels_bytes";

/// A view's whole limit is reserved as address space, in the member and in the worker.
constexpr std::uint64_t largest_view_bytes = std::uint64_t{256} << 30U;

/// The file may be of any architecture. Failures are Fault::bad_input.
Result<ServiceDeclaration> read_declaration(const std::string& path);

}  // namespace mesh
