// Styled lines of text, measured and cut in a terminal's columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mesh::cli::top {

enum class Style : std::uint8_t { plain, bold, faint, accent, good, warning, bad, chosen, alarm };

/// Its text may be any bytes until it has been through `fitted`.
struct Span {
  std::string text;
  Style style = Style::plain;
};

using Line = std::vector<Span>;
using Lines = std::vector<Line>;

/// The room to draw in, and what the terminal can show.
struct Canvas {
  std::size_t rows = 24;
  std::size_t columns = 80;
  bool utf8 = true;
};

/// Printable, and with an escape for each character that is invisible or that the terminal lacks.
std::string legible(std::string_view text, bool utf8);

/// In columns, once legible.
std::size_t width_of(const Line& line, bool utf8);

/// Legible, and at most `width` columns, the last of which marks a cut.
Line fitted(const Line& line, std::size_t width, bool utf8);

/// Breaks at newlines, and at spaces where it can. Later lines are indented as far as `label`.
Lines wrapped(const Span& label, const Span& body, const Canvas& canvas);

/// `share` is from 0 to 1.
Line bar(double share, std::size_t width, Style style, bool utf8);

/// `title`, and then a rule to the right edge.
Line ruled(Line title, const Canvas& canvas);

/// The whole width in one style.
Line banded(const Line& line, Style style, const Canvas& canvas);

Line operator+(Line first, const Line& second);
void append(Lines& lines, const Lines& more);
std::string text_of(const Line& line);

}  // namespace mesh::cli::top
