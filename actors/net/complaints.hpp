// Keeps what peers cause from filling the log.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "base/time.hpp"

namespace mesh {

/// A refused peer dials again every second, and a stranger can say something new each time.
class Complaints {
 public:
  Complaints(std::size_t max_lines, Duration period) : max_lines_(max_lines), period_(period) {}

  /// Logs a warning, unless it is a repeat or this period has had its lines.
  void warn(const std::string& text, Instant now);

 private:
  std::size_t max_lines_;
  Duration period_;
  std::optional<Instant> period_began_;
  std::size_t lines_ = 0;
  std::set<std::string> logged_;
};

}  // namespace mesh
