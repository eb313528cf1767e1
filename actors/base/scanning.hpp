// The small steps of reading text, which depend on no locale.
#pragma once

#include <algorithm>
#include <string_view>

namespace mesh {

/// The byte-order mark that some editors put before UTF-8.
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

constexpr bool is_alphanumeric(char letter) {
  return is_digit(letter) || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/// What stands before the first separator, or all. Removes that and the separator from `text`.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

}  // namespace mesh
