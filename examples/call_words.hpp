// Reads the words of a call, for the two counters.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace call_words {

[[noreturn]] inline void refuse(std::string_view word, const std::string& why) {
  throw std::invalid_argument("'" + std::string{word} + "' " + why);
}

inline std::string_view take_word(std::string_view& text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(word.size());
  return word;
}

struct Call {
  std::string_view verb;
  std::string_view argument;
  /// Whether the verb has no argument, and whether it has exactly one.
  bool alone = false;
  bool one = false;
};

inline Call read_call(std::string_view text) {
  Call call;
  call.verb = take_word(text);
  call.argument = take_word(text);
  call.alone = call.argument.empty();
  call.one = !call.alone && take_word(text).empty();
  return call;
}

inline std::int64_t parse_number(std::string_view word) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc{} || end != word.end()) refuse(word, "is not a 64-bit whole number");
  return number;
}

/// As mesh writes sizes: `512M`, `2GiB`, `1.5g`, `100B`.
inline std::uint64_t parse_size(std::string_view word, std::uint64_t most_gib) {
  double amount = 0;
  const auto [end, error] =
      std::from_chars(word.begin(), word.end(), amount, std::chars_format::fixed);
  std::string unit{end, word.end()};
  for (char& letter : unit) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (word == "0") return 0;
  const std::size_t power = unit.empty() ? std::string::npos : std::string{"bkmgt"}.find(unit[0]);
  const bool known =
      power != std::string::npos &&
      (unit.size() == 1 || (power > 0 && (unit.substr(1) == "ib" || unit.substr(1) == "b")));
  if (error != std::errc{} || !known || !(amount >= 0)) {
    refuse(word, "is not a size; write it with a unit, such as 256M");
  }
  const double bytes = amount * static_cast<double>(std::uint64_t{1} << (10 * power));
  if (bytes > static_cast<double>(most_gib << 30U)) {
    refuse(word, "is over the limit of " + std::to_string(most_gib) + "G");
  }
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace call_words
