// What the readers of TOML files share: parsing, the order of keys, and plain values.
#pragma once

// toml++ asserts on some malformed keys, which it then goes on to refuse properly.
#define TOML_ASSERT(expression) static_assert(true)
#include <toml++/toml.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "input/arguments.hpp"
#include "input/item_file.hpp"

namespace mesh::cli {

/// Turns the file's content into UTF-8 on the way.
Result<toml::table> parse_toml(ItemFile& file);

inline std::size_t line_of(const toml::node& node) {
  return node.source().begin.line;
}

struct Entry {
  std::string key;
  const toml::node* value = nullptr;
};

/// In the order of the file.
std::vector<Entry> entries_of(const toml::table& table);

/// "there is no `what` 'word'", with the nearest of the known ones, or all.
Error unknown(std::string_view what, const std::string& word, const Words& known);

Result<std::string> text_in(const toml::node& value);
Result<Words> texts_in(const toml::node& value);

}  // namespace mesh::cli
