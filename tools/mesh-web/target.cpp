// Splits a request's target, and undoes its percent-encoding.
#include "target.hpp"

#include <algorithm>
#include <charconv>

#include "base/scanning.hpp"

namespace mesh::web {
namespace {

Result<std::string> decoded(std::string_view text, bool in_query) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += in_query && text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string digits{text.substr(at + 1, 2)};
    const char* end = digits.data() + digits.size();
    std::uint8_t byte = 0;
    if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) {
      return bad_input("a % in the address must be followed by two hex digits");
    }
    plain += static_cast<char>(byte);
    at += 2;
  }
  return plain;
}

}  // namespace

Result<Target> parse_target(std::string_view text) {
  auto path = decoded(take_until(text, '?'), false);
  if (!path) return path.error();
  Target target{.path = std::move(*path)};
  while (!text.empty()) {
    std::string_view pair = take_until(text, '&');
    if (pair.empty()) continue;
    auto name = decoded(take_until(pair, '='), true);
    auto value = decoded(pair, true);
    if (!name || !value) return name ? value.error() : name.error();
    target.parameters.emplace_back(std::move(*name), std::move(*value));
  }
  return target;
}

}  // namespace mesh::web
