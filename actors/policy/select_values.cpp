// Parses, prints and matches values.
#include "policy/select_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/units.hpp"

namespace mesh::selection {
namespace {

std::optional<double> plain_number(std::string_view text) {
  double number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

Result<Value> parse_percent(std::string_view text) {
  if (plain_number(text)) return bad_input("'{}' is missing its unit; write it like 50%", text);
  const auto number =
      text.ends_with('%') ? plain_number(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!number || *number < 0 || *number > 100) {
    return bad_input("'{}' is not a percentage from 0% to 100%", text);
  }
  return Value{*number / 100};
}

std::string quoted(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  return '"' + text + '"';
}

}  // namespace

std::string_view type_name(Type type) {
  constexpr std::array<std::string_view, 7> names{
      "a number", "a size", "a duration", "a percentage", "true or false", "text", "a label"};
  return names.at(static_cast<std::size_t>(type));
}

Type type_of_quantity(std::string_view text) {
  if (text.ends_with('%')) return Type::percent;
  const bool duration = static_cast<bool>(parse_duration(text));
  if (parse_size(text) && (!duration || text.ends_with('M'))) return Type::size;
  return duration ? Type::duration : Type::number;
}

Result<Value> parse_value(Type type, std::string_view text) {
  switch (type) {
    case Type::number:
      if (const auto number = plain_number(text)) return Value{*number};
      return bad_input("'{}' is not a plain number, such as 4 or 2.5", text);
    case Type::size: {
      const auto size = parse_size(text);
      if (!size) return size.error();
      return Value{static_cast<double>(*size)};
    }
    case Type::duration: {
      const auto duration = parse_duration(text);
      if (!duration) return duration.error();
      return Value{static_cast<double>(duration->count())};
    }
    case Type::percent:
      return parse_percent(text);
    case Type::flag:
      if (text == "true" || text == "false") return Value{text == "true" ? 1.0 : 0.0};
      return bad_input("'{}' is neither true nor false", text);
    default:
      return Value{std::string{text}};
  }
}

std::string format_value(Type type, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return quoted(*text);
  const double number = std::get<double>(value);
  switch (type) {
    case Type::size:
      return format_size(static_cast<std::uint64_t>(std::clamp(number, 0.0, 0x1p63)));
    case Type::duration:
      return format_duration(from_seconds(number / 1e9));
    case Type::percent:
      return fmt::format("{:.0f}%", number * 100);
    case Type::flag:
      return number > 0 ? "true" : "false";
    default:
      return fmt::format("{}", number);
  }
}

bool matches_pattern(std::string_view text, std::string_view pattern) {
  // Only the last star is ever widened, so the time is at most the product of the lengths.
  std::optional<std::size_t> after_star;
  std::size_t swallowed = 0;
  std::size_t place = 0;
  for (std::size_t at = 0; at < text.size();) {
    const bool more = place < pattern.size();
    if (more && pattern[place] == '*') {
      after_star = ++place;
      swallowed = at;
    } else if (more && (pattern[place] == '?' || pattern[place] == text[at])) {
      ++place;
      ++at;
    } else if (after_star) {
      place = *after_star;
      at = ++swallowed;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', place) == std::string_view::npos;
}

}  // namespace mesh::selection
