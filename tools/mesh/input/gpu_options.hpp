// The values of -G and --gpu-mem.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace mesh::cli {

/// Thousandths of a card, from a whole number of cards or a fraction of one.
Result<std::uint32_t> parse_gpus(const std::string& text);

Result<std::uint64_t> parse_gpu_mem(const std::string& text);

}  // namespace mesh::cli
