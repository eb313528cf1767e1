// Time as actors are told it.
#pragma once

#include <chrono>
#include <cstdint>

namespace mesh {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

/// Monotonic, and comparable only within one member. Every timeout uses it. On a real member it is
/// CLOCK_BOOTTIME, which goes on while the host is suspended.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

constexpr std::uint64_t to_ms(Duration duration) {
  return duration.count() <= 0 ? 0 : static_cast<std::uint64_t>(duration / 1ms);
}

/// The longest duration that the conversions below return, so that adding one cannot overflow.
constexpr Duration forever = 100 * 365 * 24h;

constexpr Duration from_ms(std::uint64_t ms) {
  return ms >= to_ms(forever) ? forever : Duration{static_cast<std::int64_t>(ms) * 1ms};
}

constexpr Duration from_seconds(double seconds) {
  return seconds < to_seconds(forever) ? Duration{static_cast<std::int64_t>(seconds * 1e9)}
                                       : forever;
}

}  // namespace mesh
