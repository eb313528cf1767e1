// Durations and sizes as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh {

/// `10us`, `1.5s`, `1h30m`, `2d` or `H:MM:SS`. A bare number is refused.
Result<Duration> parse_duration(std::string_view text);

/// `512M`, `2GiB`, `1.5g`, `100B`; each step is 1024. A bare number is refused.
Result<std::uint64_t> parse_size(std::string_view text);

/// Short and rounded: `250ms`, `3.2s`, `1h30m`.
std::string format_duration(Duration duration);

/// Short and rounded: `100B`, `512MiB`, `1.5GiB`.
std::string format_size(std::uint64_t bytes);

}  // namespace mesh
