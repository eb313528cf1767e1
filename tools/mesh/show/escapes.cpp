// Copies text, spelling out its control characters.
#include "show/escapes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/escape.hpp"

namespace mesh::cli {

std::string with_unicode_escapes(std::string_view text) {
  std::string written;
  written.reserve(text.size());
  while (!text.empty()) {
    const auto plain = static_cast<std::size_t>(
        std::find_if(text.begin(), text.end(), [](char one) { return one < ' ' || one > '~'; }) -
        text.begin());
    const Control control = leading_control(text.substr(plain));
    written += text.substr(0, control.size == 0 ? plain + 1 : plain);
    if (control.size > 0) written += fmt::format("\\u{:04x}", control.code);
    text.remove_prefix(std::min(text.size(), plain + std::max<std::size_t>(control.size, 1)));
  }
  return written;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    const bool ended = end < text.size();
    const bool has_return = ended && end > 0 && text[end - 1] == '\r';
    shown += escape_controls(text.substr(0, has_return ? end - 1 : end)) + (ended ? "\n" : "");
    text.remove_prefix(ended ? end + 1 : end);
  }
  return shown;
}

}  // namespace mesh::cli
