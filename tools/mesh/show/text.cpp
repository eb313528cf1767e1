// Escapes and quotes text.
#include "show/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

#include "base/escape.hpp"

namespace mesh::cli {
namespace {

constexpr auto npos = std::string_view::npos;

struct Character {
  std::uint32_t code = 0;
  /// 0 when the bytes are not UTF-8.
  std::size_t size = 0;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return {};
  std::uint32_t code = lead & (0x7fU >> size);
  for (const char letter : text.substr(1, size - 1)) {
    const auto byte = static_cast<std::uint8_t>(letter);
    if ((byte & 0xc0U) != 0x80) return {};
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> lowest{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < lowest.at(size - 2) || code > 0x10ffff || surrogate) return {};
  return {code, size};
}

std::string escaped(char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  if (byte == '\t') return "\\t";
  return "\\x" + to_hex({&byte, 1});
}

bool is_negative_number(std::string_view text) {
  if (!text.starts_with('-') || text.find_first_not_of("0123456789.eE+-") != npos) return false;
  double number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

bool is_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  // Spreadsheets in East Asian locales take the full-width signs too.
  constexpr std::array signs{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  const auto begins_with = [&](const char* sign) { return text.substr(start).starts_with(sign); };
  return start != npos && std::any_of(signs.begin(), signs.end(), begins_with) &&
         !is_negative_number(text);
}

/// How many letters must be added, dropped or changed to turn one into the other, case apart.
std::size_t edits_between(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t changed = diagonal + (lower(letter) == lower(right[at - 1]) ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({changed, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size = first_character(text).size;
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string_view whole_characters(std::string_view text) {
  for (std::size_t size = 1; size < std::min<std::size_t>(4, text.size()); ++size) {
    const std::size_t start = text.size() - size;
    const auto wanted =
        static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(text[start])));
    if (wanted != 1) return wanted > size && wanted <= 4 ? text.substr(0, start) : text;
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.size == 0 || leading_control(text).size > 0) {
      shown += escaped(text.front());
      text.remove_prefix(1);
    } else {
      shown += text.substr(0, next.size);
      text.remove_prefix(next.size);
    }
  }
  return shown;
}

std::string shell_word(std::string_view text) {
  const auto plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view{"_-+=.,/:@%"}.find(letter) != npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string{text};
  const bool needs_escapes = printable(text) != text;
  std::string inside;
  for (const char letter : text) {
    if (letter == '\'') {
      inside += needs_escapes ? "\\'" : "'\\''";
    } else {
      inside.append(needs_escapes && letter == '\\' ? 2 : 1, letter);
    }
  }
  return needs_escapes ? "$'" + printable(inside) + "'" : "'" + inside + "'";
}

void append_csv_cell(std::string& line, std::string_view text) {
  if (text.empty()) return;
  const bool quoted = text.find_first_of(",;\t\"\r\n") != npos || trimmed(text) != text;
  if (quoted) line += '"';
  if (is_formula(text)) line += '\'';
  for (auto quote = text.find('"'); quote != npos; quote = text.find('"')) {
    line.append(text.substr(0, quote + 1)).push_back('"');
    text.remove_prefix(quote + 1);
  }
  line += text;
  if (quoted) line += '"';
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const char letter : bytes) {
    const auto byte = static_cast<std::uint8_t>(letter);
    hex += digits[byte / 16U];
    hex += digits[byte % 16U];
  }
  return hex;
}

std::string shortened(std::string_view text, std::size_t limit_bytes) {
  if (text.size() <= limit_bytes) return std::string{text};
  std::size_t end = limit_bytes;
  while (end > 0 && (static_cast<std::uint8_t>(text[end]) & 0xc0U) == 0x80) --end;
  return std::string{text.substr(0, end)} + "...";
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string whole;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) whole += separator;
    whole += part;
  }
  return whole;
}

std::string nearest(std::string_view word, const std::vector<std::string>& known) {
  constexpr std::size_t longest_word = 100;
  if (word.empty() || word.size() > longest_word) return {};
  std::string best;
  std::size_t fewest = std::min<std::size_t>(word.size(), 3 + word.size() / 6);
  for (const std::string& one : known) {
    const bool shortens =
        std::min(one.size(), word.size()) >= 3 && (one.starts_with(word) || word.starts_with(one));
    const std::size_t edits = std::min(edits_between(word, one), shortens ? 2 : longest_word);
    if (edits >= fewest) continue;
    best = one;
    fewest = edits;
  }
  return best;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string{noun} + (count == 1 ? "" : "s");
}

}  // namespace mesh::cli
