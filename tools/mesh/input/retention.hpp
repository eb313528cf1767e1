// How long a job is kept after its end.
#pragma once

#include "base/units.hpp"
#include "input/arguments.hpp"

namespace mesh::cli {

constexpr Duration default_forget_after = 30 * 24h;

constexpr Option forget_after_option{
    "forget-after", "D", "Forget the job this long after its end, or never (default 30d)"};

/// In milliseconds, and 0 for never.
inline Result<std::uint64_t> parse_forget_after(const std::string& text) {
  if (text == "never") return std::uint64_t{0};
  const auto time = parse_duration(text);
  if (!time) return time.error();
  if (*time < 1s) return bad_input("'{}' is under 1s; to keep the job for ever, say never", text);
  return to_ms(*time);
}

}  // namespace mesh::cli
