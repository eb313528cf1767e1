// Users' bytes in forms that a terminal, a shell, a JSON reader or a spreadsheet takes as text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mesh::cli {

bool is_utf8(std::string_view text);

/// Without a last character that is only begun, unless that is all of it.
std::string_view whole_characters(std::string_view text);

/// One line with control characters, direction overrides and broken UTF-8 as backslash escapes.
std::string printable(std::string_view text);

/// Printable, and read back by bash as exactly that one word.
std::string shell_word(std::string_view text);

/// Quoted where needed. A cell that a spreadsheet would take for a formula gains an apostrophe.
void append_csv_cell(std::string& line, std::string_view text);

std::string to_hex(std::string_view bytes);

/// At most `limit_bytes` and then "...", cut between characters.
std::string shortened(std::string_view text, std::size_t limit_bytes);

/// Without the spaces and tabs around it.
std::string_view trimmed(std::string_view text);

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// The known word that `word` may be a slip for, or nothing.
std::string nearest(std::string_view word, const std::vector<std::string>& known);

/// "1 item", "2 items".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace mesh::cli
