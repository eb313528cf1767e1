// Reads the values of options.
#include "input/arguments.hpp"

#include <charconv>

#include "base/units.hpp"

namespace mesh::cli {

Words Arguments::all(std::string_view name) const {
  const auto found = options.find(name);
  return found == options.end() ? Words{} : found->second;
}

std::string Arguments::text(std::string_view name) const {
  const Words values = all(name);
  return values.empty() ? std::string{} : values.back();
}

Result<std::int64_t> Arguments::number(std::string_view name, std::int64_t fallback,
                                       std::int64_t least, std::int64_t most) const {
  if (!has(name)) return fallback;
  const std::string typed = text(name);
  const std::string_view digits = std::string_view{typed}.substr(typed.starts_with('+') ? 1 : 0);
  std::int64_t value = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.end() || value < least || value > most) {
    return bad_input("--{}: '{}' is not a whole number from {} to {}", name, typed, least, most);
  }
  return value;
}

Result<std::uint64_t> Arguments::milliseconds(std::string_view name, std::uint64_t fallback) const {
  if (!has(name)) return fallback;
  const auto duration = parse_duration(text(name));
  if (!duration) return in_option(name, duration.error());
  // Rounded up, since 0 often means no bound at all.
  return to_ms(std::chrono::ceil<std::chrono::milliseconds>(*duration));
}

Result<> Arguments::at_most_one_of(const std::vector<std::string_view>& names) const {
  std::string_view first;
  for (const std::string_view name : names) {
    if (!has(name)) continue;
    if (!first.empty()) return bad_input("--{} and --{} exclude each other; keep one", first, name);
    first = name;
  }
  return {};
}

Error in_option(std::string_view name, const Error& error) {
  return {.fault = error.fault, .message = fmt::format("--{}: {}", name, error.message)};
}

}  // namespace mesh::cli
