// Signals by name.
#pragma once

#include <string>

#include "base/error.hpp"

namespace mesh::cli {

/// `TERM`, `sigterm` or `15`.
Result<int> parse_signal(const std::string& text);

}  // namespace mesh::cli
