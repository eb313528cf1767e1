// Finds control characters.
#include "base/escape.hpp"

#include <fmt/core.h>

namespace mesh {

std::string escape_controls(std::string_view text) {
  const auto byte = [&](std::size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
  };
  const auto begins_c1 = [&](std::size_t at) {
    return byte(at) == 0xc2 && byte(at + 1) >= 0x80 && byte(at + 1) < 0xa0;
  };
  std::string escaped;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_c0 = (byte(at) < ' ' && byte(at) != '\t') || byte(at) == 0x7f;
    if (is_c0 || begins_c1(at) || (at > 0 && begins_c1(at - 1))) {
      escaped += fmt::format("\\x{:02x}", byte(at));
    } else {
      escaped += text[at];
    }
  }
  return escaped;
}

}  // namespace mesh
