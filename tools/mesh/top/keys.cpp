// Decodes the escape sequences of xterm, the Linux console and rxvt.
#include "top/keys.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace mesh::cli::top {
namespace {

/// Each follows "ESC [" or "ESC O".
constexpr auto sequences = std::to_array<std::pair<std::string_view, Key>>({{"A", Key::up},
                                                                            {"B", Key::down},
                                                                            {"C", Key::right},
                                                                            {"D", Key::left},
                                                                            {"H", Key::home},
                                                                            {"F", Key::end},
                                                                            {"Z", Key::back_tab},
                                                                            {"1~", Key::home},
                                                                            {"4~", Key::end},
                                                                            {"5~", Key::page_up},
                                                                            {"6~", Key::page_down},
                                                                            {"7~", Key::home},
                                                                            {"8~", Key::end}});

Key key_of(char byte) {
  if (byte == '\n') return Key::enter;
  return byte == '\b' ? Key::erase : letter(byte);
}

bool is_parameter(char byte) {
  return byte >= ' ' && byte < '@';
}

}  // namespace

std::vector<Key> take_keys(std::string& bytes, bool paused) {
  std::vector<Key> keys;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    if (rest == "\x1b" && !paused) break;
    if (!rest.starts_with("\x1b[") && !rest.starts_with("\x1bO")) {
      keys.push_back(key_of(rest.front()));
      rest.remove_prefix(1);
      continue;
    }
    std::size_t last = 2;
    while (last < rest.size() && is_parameter(rest[last])) ++last;
    if (last == rest.size() && !paused) break;
    for (const auto& [sequence, key] : sequences) {
      if (sequence == rest.substr(2, last - 1)) keys.push_back(key);
    }
    rest.remove_prefix(std::min(last + 1, rest.size()));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return keys;
}

}  // namespace mesh::cli::top
