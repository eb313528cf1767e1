// Keeps users' text from steering a terminal, or from passing for further lines of a log.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace mesh {

/// A character of C0 or C1, DEL, a line separator, or one that sets the direction of text.
struct Control {
  std::uint32_t code = 0;
  /// In bytes of UTF-8; 0 for none.
  std::size_t size = 0;
};

Control leading_control(std::string_view text);

/// Writes each byte of a control character but the tab as \xNN.
std::string escape_controls(std::string_view text);

}  // namespace mesh
