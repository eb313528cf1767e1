// Keeps control characters out of whole documents, whose form must survive it.
#pragma once

#include <string>
#include <string_view>

namespace mesh::cli {

/// Control characters as \uNNNN, which JSON and TOML read back as they were.
std::string with_unicode_escapes(std::string_view text);

/// For a terminal: line ends and tabs stay, and other control characters become \xNN.
std::string printable_lines(std::string_view text);

}  // namespace mesh::cli
