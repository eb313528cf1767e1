// Measures, escapes, cuts and wraps text.
#include "top/line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <clocale>
#include <cmath>
#include <cwchar>

#include "show/text.hpp"

namespace mesh::cli::top {
namespace {

constexpr std::size_t tab_columns = 4;

struct Glyph {
  std::uint32_t code = 0;
  std::size_t size = 1;
  /// Negative for a character that has no place on a screen.
  int columns = 1;
};

/// These would hide in a name, or join characters into one whose width terminals disagree on.
bool is_invisible(std::uint32_t code) {
  return (code >= 0x200b && code <= 0x200f) || (code >= 0x2060 && code <= 0x206f) ||
         code == 0x61c || code == 0xfeff || code >= 0xe0000;
}

/// By the C library's tables, which terminals use too. The process's own locale stays as it is.
int columns_of(std::uint32_t code) {
  static const locale_t unicode = [] {
    const locale_t neutral = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return neutral != nullptr ? neutral : ::newlocale(LC_CTYPE_MASK, "", nullptr);
  }();
  if (is_invisible(code)) return -1;
  const locale_t before = ::uselocale(unicode);
  const int columns = ::wcwidth(static_cast<wchar_t>(code));
  ::uselocale(before);
  return columns;
}

/// Of text that is UTF-8.
Glyph first_glyph(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return {lead};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  std::uint32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    code = code << 6U | (static_cast<std::uint8_t>(byte) & 0x3fU);
  }
  return {code, size, columns_of(code)};
}

struct Extent {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

/// The longest start of legible text that fits.
Extent head_of(std::string_view text, std::size_t width = SIZE_MAX) {
  Extent head;
  while (head.bytes < text.size()) {
    const Glyph next = first_glyph(text.substr(head.bytes));
    const auto columns = static_cast<std::size_t>(next.columns);
    if (columns > width - head.columns) break;
    head = {head.bytes + next.size, head.columns + columns};
  }
  return head;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

std::string without_tabs(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  std::string spaced;
  for (const char byte : text) {
    spaced.append(byte == '\t' ? tab_columns : 1, byte == '\t' ? ' ' : byte);
  }
  return spaced;
}

}  // namespace

std::string legible(std::string_view text, bool utf8) {
  const std::string safe = printable(text);
  std::string shown;
  for (std::string_view rest = safe; !rest.empty();) {
    const Glyph next = first_glyph(rest);
    if (next.size == 1 || (utf8 && next.columns >= 0)) {
      shown += rest.substr(0, next.size);
    } else {
      shown += next.code > 0xffff ? fmt::format("\\U{:08x}", next.code)
                                  : fmt::format("\\u{:04x}", next.code);
    }
    rest.remove_prefix(next.size);
  }
  return shown;
}

std::size_t width_of(const Line& line, bool utf8) {
  std::size_t width = 0;
  for (const Span& span : line) width += head_of(legible(span.text, utf8)).columns;
  return width;
}

Line fitted(const Line& line, std::size_t width, bool utf8) {
  if (width == 0) return {};
  const bool cut = width_of(line, utf8) > width;
  std::size_t room = cut ? width - 1 : width;
  Line shown;
  for (const Span& span : line) {
    const std::string text = legible(span.text, utf8);
    const Extent head = head_of(text, room);
    shown.push_back({text.substr(0, head.bytes), span.style});
    room -= head.columns;
    if (head.bytes < text.size()) break;
  }
  if (cut) shown.back().text += utf8 ? "…" : "~";
  return shown;
}

Lines wrapped(const Span& label, const Span& body, const Canvas& canvas) {
  const std::size_t indent = width_of({label}, canvas.utf8);
  // The widest character takes two columns.
  const std::size_t room = std::max(canvas.columns, indent + 2) - indent;
  Lines lines;
  for (std::string_view left = body.text; !left.empty();) {
    const std::size_t end = std::min(left.find('\n'), left.size());
    const std::string text = legible(without_tabs(left.substr(0, end)), canvas.utf8);
    left.remove_prefix(std::min(end + 1, left.size()));
    std::string_view rest = text;
    do {
      std::size_t taken = head_of(rest, room).bytes;
      const std::size_t space = rest.rfind(' ', taken);
      const bool at_space = taken < rest.size() && space <= taken && space > taken / 2;
      if (at_space) taken = space;
      lines.push_back({lines.empty() ? label : Span{std::string(indent, ' ')},
                       {std::string{rest.substr(0, taken)}, body.style}});
      rest.remove_prefix(taken + (at_space ? 1 : 0));
    } while (!rest.empty());
  }
  return lines;
}

Line bar(double share, std::size_t width, Style style, bool utf8) {
  const double part = share > 0 ? std::min(share, 1.0) : 0;
  const auto rounded = static_cast<std::size_t>(std::lround(part * static_cast<double>(width)));
  const std::size_t full = part < 1 && rounded == width && width > 0 ? width - 1 : rounded;
  return {{repeated(utf8 ? "■" : "#", full), style},
          {repeated(utf8 ? "·" : ".", width - full), Style::faint}};
}

Line ruled(Line title, const Canvas& canvas) {
  const std::size_t used = width_of(title, canvas.utf8) + 1;
  if (used >= canvas.columns) return title;
  title.push_back({" " + repeated(canvas.utf8 ? "─" : "-", canvas.columns - used), Style::faint});
  return title;
}

Line banded(const Line& line, Style style, const Canvas& canvas) {
  const Line shown = fitted(line, canvas.columns, canvas.utf8);
  return {
      {text_of(shown) + std::string(canvas.columns - width_of(shown, canvas.utf8), ' '), style}};
}

Line operator+(Line first, const Line& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

std::string text_of(const Line& line) {
  std::string text;
  for (const Span& span : line) text += span.text;
  return text;
}

}  // namespace mesh::cli::top
