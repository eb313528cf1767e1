// The escape sequences of the styles, and the comparison with the last frame.
#include "top/painter.hpp"

#include <fmt/core.h>

#include <array>

namespace mesh::cli::top {
namespace {

/// By Style. Only the terminal's own colours, which suit its background.
constexpr std::array<std::string_view, 9> in_colour{"",   "1",  "2", "1;36",  "32",
                                                    "33", "31", "7", "1;7;31"};
constexpr std::array<std::string_view, 9> without_colour{"", "1", "2", "1",  "",
                                                         "", "1", "7", "1;7"};

std::string bytes_of(const Line& line, bool colour) {
  std::string bytes;
  for (const Span& span : line) {
    if (span.text.empty()) continue;
    const std::string_view code =
        (colour ? in_colour : without_colour).at(static_cast<std::size_t>(span.style));
    bytes += code.empty() ? span.text : fmt::format("\x1b[{}m{}\x1b[m", code, span.text);
  }
  return bytes;
}

}  // namespace

std::string Painter::changes(const Lines& lines) {
  std::string bytes;
  if (painted_.size() != lines.size()) {
    bytes = "\x1b[m\x1b[2J";
    painted_.assign(lines.size(), {});
  }
  for (std::size_t row = 0; row < lines.size(); ++row) {
    std::string line = bytes_of(lines[row], colour_);
    if (line == painted_[row]) continue;
    // Erasing after a full line would take its last character too.
    bytes += fmt::format("\x1b[{};1H\x1b[K{}", row + 1, line);
    painted_[row] = std::move(line);
  }
  return bytes;
}

}  // namespace mesh::cli::top
