// A wall time as the user's clock shows it.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <string>

namespace mesh::cli {

/// The date and the time, to the minute or to the second.
inline std::string local_time(std::uint64_t wall_ms, bool with_seconds = false) {
  const auto seconds = static_cast<std::time_t>(wall_ms / 1000);
  std::tm parts{};
  std::array<char, 32> text{};
  if (::localtime_r(&seconds, &parts) == nullptr) return {};
  return {text.data(),
          std::strftime(text.data(), text.size(), with_seconds ? "%F %T" : "%F %R", &parts)};
}

}  // namespace mesh::cli
