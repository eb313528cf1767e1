// Keeps users' text from steering a terminal, or from passing for further lines of a log.
#pragma once

#include <string>
#include <string_view>

namespace mesh {

/// Writes each byte of a control character but the tab as \xNN, those of UTF-8's C1 range too.
std::string escape_controls(std::string_view text);

}  // namespace mesh
