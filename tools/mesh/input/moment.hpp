// A point in time as people type it.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace mesh::cli {

/// Milliseconds since 1970, from `2026-03-01`, `2026-03-01T14:30[:00]` or a duration before now,
/// such as `7d`. A date is local time unless a `Z` ends it.
Result<std::uint64_t> parse_moment(std::string_view text, std::uint64_t now_ms);

}  // namespace mesh::cli
