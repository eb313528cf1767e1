// CRC-32C, which guards stored rows and the records of a trace.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace mesh {

/// Pass the sum of what came before to continue it.
std::uint32_t crc32c(ByteView bytes, std::uint32_t before = 0);

}  // namespace mesh
