// Parses and prints durations and sizes.
#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

namespace mesh {
namespace {

/// Removes and returns the leading characters that `belongs` accepts.
template <class Predicate>
std::string_view take_while(std::string_view& text, Predicate belongs) {
  const auto end = std::find_if_not(text.begin(), text.end(), belongs);
  const std::string_view taken = text.substr(0, static_cast<std::size_t>(end - text.begin()));
  text.remove_prefix(taken.size());
  return taken;
}

void skip_spaces(std::string_view& text) {
  take_while(text, [](char letter) { return letter == ' '; });
}

bool is_numeral(char letter) {
  return letter == '.' || (letter >= '0' && letter <= '9');
}

struct Quantity {
  double amount = 0;
  std::string unit;
};

/// Removes a number and the word after it, which it returns in lower case.
std::optional<Quantity> take_quantity(std::string_view& text) {
  skip_spaces(text);
  const std::string_view digits = take_while(text, is_numeral);
  Quantity quantity;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), quantity.amount);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.end()) return std::nullopt;
  skip_spaces(text);
  for (const char letter : take_while(text, [](char c) { return !is_numeral(c) && c != ' '; })) {
    quantity.unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  skip_spaces(text);
  return quantity;
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 9> units{{{"ns", 1e-9},
                                                                      {"us", 1e-6},
                                                                      {"µs", 1e-6},
                                                                      {"ms", 1e-3},
                                                                      {"s", 1},
                                                                      {"m", 60},
                                                                      {"min", 60},
                                                                      {"h", 3600},
                                                                      {"d", 86400}}};
  for (const auto& [name, seconds] : units) {
    if (name == unit) return seconds;
  }
  return std::nullopt;
}

std::optional<double> clock_seconds(std::string_view text) {
  const auto hours = take_quantity(text);
  const auto minutes = take_quantity(text);
  const auto seconds = take_quantity(text);
  if (!hours || !minutes || !seconds || !text.empty()) return std::nullopt;
  if (hours->unit != ":" || minutes->unit != ":" || !seconds->unit.empty()) return std::nullopt;
  if (minutes->amount >= 60 || seconds->amount >= 60) return std::nullopt;
  return hours->amount * 3600 + minutes->amount * 60 + seconds->amount;
}

Result<double> total_seconds(std::string_view text) {
  const Error malformed =
      bad_input("'{}' is not a duration; write it like 90s, 1h30m or 1:30:00", text);
  if (text.find(':') != std::string_view::npos) {
    if (const auto seconds = clock_seconds(text)) return *seconds;
    return malformed;
  }
  double total = 0;
  std::string_view rest = text;
  do {
    const auto part = take_quantity(rest);
    if (!part) return malformed;
    if (part->unit.empty()) {
      return bad_input("'{0}' is missing its unit; write {0}s, {0}m or {0}h", text);
    }
    const auto unit = seconds_in(part->unit);
    if (!unit) return malformed;
    total += part->amount * *unit;
  } while (!rest.empty());
  return total;
}

/// One decimal below 10, and none where it would be zero.
std::string rounded(double amount) {
  const double tenths = std::round(amount * 10);
  if (amount >= 10 || std::fmod(tenths, 10) == 0) return fmt::format("{:.0f}", amount);
  return fmt::format("{:.1f}", amount);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto seconds = total_seconds(text);
  if (!seconds) return seconds.error();
  if (*seconds > to_seconds(forever)) return bad_input("'{}' is over the limit of 100 years", text);
  return Duration{std::llround(*seconds * 1e9)};
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const Error malformed = bad_input("'{}' is not a size; write it like 512M or 2GiB", text);
  std::string_view rest = text;
  const auto size = take_quantity(rest);
  if (!size || !rest.empty()) return malformed;
  if (size->unit.empty()) return bad_input("'{0}' is missing its unit; write {0}M or {0}G", text);
  const std::size_t power = std::string_view{"bkmgtp"}.find(size->unit.front());
  const std::string_view suffix = std::string_view{size->unit}.substr(1);
  if (power == std::string_view::npos) return malformed;
  if (!suffix.empty() && (power == 0 || (suffix != "b" && suffix != "ib"))) return malformed;
  const double bytes = std::ldexp(size->amount, static_cast<int>(10 * power));
  if (bytes >= 0x1p63) return bad_input("'{}' is over the limit of 8 EiB", text);
  return static_cast<std::uint64_t>(bytes);
}

std::string format_duration(Duration duration) {
  const double seconds = to_seconds(duration);
  if (duration <= Duration::zero()) return "0s";
  if (duration < 1ms) return rounded(seconds * 1e6) + "us";
  if (duration < 1s) return rounded(seconds * 1e3) + "ms";
  if (duration < 1min) return rounded(seconds) + "s";
  const auto two_units = [](auto large, char large_unit, auto small, char small_unit) {
    if (small == 0) return fmt::format("{}{}", large, large_unit);
    return fmt::format("{}{}{}{}", large, large_unit, small, small_unit);
  };
  if (duration < 1h) return two_units(duration / 1min, 'm', duration / 1s % 60, 's');
  if (duration < 24h) return two_units(duration / 1h, 'h', duration / 1min % 60, 'm');
  return two_units(duration / 24h, 'd', duration / 1h % 24, 'h');
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return rounded(amount) + units.at(unit);
}

}  // namespace mesh
