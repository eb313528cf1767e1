// The bytes that a terminal sends, as keys.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mesh::cli::top {

/// Below 256, the byte that was typed.
enum class Key : std::uint16_t {
  interrupt = 0x03,
  tab = '\t',
  redraw = 0x0c,
  enter = '\r',
  suspend = 0x1a,
  escape = 0x1b,
  erase = 0x7f,
  up = 256,
  down,
  left,
  right,
  page_up,
  page_down,
  home,
  end,
  back_tab
};

constexpr Key letter(char typed) {
  return Key{static_cast<std::uint8_t>(typed)};
}

/// Takes the whole keys from `bytes`, and drops sequences that it does not know. A sequence that is
/// only begun stays, unless `paused` says that no more is coming.
std::vector<Key> take_keys(std::string& bytes, bool paused);

}  // namespace mesh::cli::top
