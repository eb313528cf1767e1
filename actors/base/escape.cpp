// Finds control characters.
#include "base/escape.hpp"

#include <fmt/core.h>

namespace mesh {

Control leading_control(std::string_view text) {
  const auto byte = [&](std::size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
  };
  const auto continues = [&](std::size_t at) { return (byte(at) & 0xc0U) == 0x80; };
  if (text.empty()) return {};
  if (byte(0) < ' ' || byte(0) == 0x7f) return {byte(0), 1};
  if ((byte(0) == 0xc2 || byte(0) == 0xd8) && continues(1)) {
    const std::uint32_t code = (byte(0) & 0x1fU) << 6U | (byte(1) & 0x3fU);
    if (code < 0xa0 || code == 0x61c) return {code, 2};
  }
  if (byte(0) == 0xe2 && continues(1) && continues(2)) {
    const std::uint32_t code = 0x2000U | (byte(1) & 0x3fU) << 6U | (byte(2) & 0x3fU);
    const bool mark = code == 0x200e || code == 0x200f;
    const bool separator_or_override = code >= 0x2028 && code <= 0x202e;
    const bool isolate = code >= 0x2066 && code <= 0x2069;
    if (mark || separator_or_override || isolate) return {code, 3};
  }
  return {};
}

std::string escape_controls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t size = text.front() == '\t' ? 0 : leading_control(text).size;
    if (size == 0) escaped += text.front();
    for (const char byte : text.substr(0, size)) {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return escaped;
}

}  // namespace mesh
