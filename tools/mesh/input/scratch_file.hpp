// A file with no name, for what is too large to hold in memory.
#pragma once

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh::cli {

/// On disk if there is a temporary folder, and otherwise in memory.
Result<Descriptor> scratch_file();

}  // namespace mesh::cli
