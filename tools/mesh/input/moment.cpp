// Reads dates and ages.
#include "input/moment.hpp"

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>

#include "base/units.hpp"

namespace mesh::cli {
namespace {

std::optional<std::tm> read_date(const std::string& text) {
  for (const char* format :
       {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"}) {
    std::tm date{};
    if (::strptime(text.c_str(), format, &date) == text.c_str() + text.size()) return date;
  }
  return std::nullopt;
}

}  // namespace

Result<std::uint64_t> parse_moment(std::string_view text, std::uint64_t now_ms) {
  if (const auto age = parse_duration(text)) return now_ms - std::min(now_ms, to_ms(*age));
  const bool universal = text.ends_with('Z');
  std::optional<std::tm> date =
      read_date(std::string{text.substr(0, text.size() - (universal ? 1 : 0))});
  if (!date) {
    return bad_input(
        "'{}' is not a time; give a date such as 2026-03-01 or 2026-03-01T14:30, or an age such as "
        "7d",
        text);
  }
  const int day = date->tm_mday;
  date->tm_isdst = -1;
  const std::time_t seconds = universal ? ::timegm(&*date) : std::mktime(&*date);
  // Both turn the 30th of February into a day in March.
  if (date->tm_mday != day) return bad_input("'{}' is not in the calendar; check the day", text);
  return static_cast<std::uint64_t>(std::max<std::time_t>(seconds, 0)) * 1000;
}

}  // namespace mesh::cli
