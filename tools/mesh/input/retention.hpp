// How long a job is kept after its end.
#pragma once

#include "base/units.hpp"
#include "input/arguments.hpp"
#include "schema/work.hpp"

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

inline Result<> read_retention(const Arguments& arguments, msg::JobSpec& spec) {
  spec.forget_after_ms = to_ms(default_forget_after);
  if (!arguments.has(forget_after_option.name)) return {};
  const auto time_ms = parse_forget_after(arguments.text(forget_after_option.name));
  if (!time_ms) return in_option(forget_after_option.name, time_ms.error());
  spec.forget_after_ms = *time_ms;
  return {};
}

}  // namespace mesh::cli
