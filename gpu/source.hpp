// CUDA source and its own headers as one blob, so that it compiles on a host that has none of them.
#pragma once

#include <string>

#include "base/error.hpp"

namespace mesh::gpu {

/// Follows each `#include "NAME"` that names a file beside its includer. The form is that of
/// Program::bytes. Failures are Fault::bad_input.
Result<std::string> bundle_source(const std::string& path);

}  // namespace mesh::gpu
