// Parses a TOML file, and takes texts out of it.
#include "input/toml_values.hpp"

#include <algorithm>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// toml++ walks nested tables by recursion, and does not bound those that a dotted key makes.
Result<> check_depth(const ItemFile& file) {
  constexpr std::size_t max_dots = 1024;
  std::size_t line = 1;
  std::size_t dots = 0;
  for (const char letter : file.content) {
    if (letter == '\n') ++line;
    if (letter == '\n' || letter == ',') dots = 0;
    if (letter == '.' && ++dots > max_dots) {
      return file.error_at(line, fmt::format("a key has at most {} parts", max_dots));
    }
  }
  return {};
}

}  // namespace

Result<toml::table> parse_toml(ItemFile& file) {
  if (const auto converted = convert_to_utf8(file); !converted) return converted.error();
  if (const auto shallow = check_depth(file); !shallow) return shallow.error();
  try {
    return toml::parse(std::string_view{file.content});
  } catch (const toml::parse_error& error) {
    return file.error_at(error.source().begin.line, error.description());
  }
}

std::vector<Entry> entries_of(const toml::table& table) {
  std::vector<Entry> entries;
  for (const auto& [key, value] : table) entries.push_back({std::string{key.str()}, &value});
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& left, const Entry& right) {
    return left.value->source().begin < right.value->source().begin;
  });
  return entries;
}

Error unknown(std::string_view what, const std::string& word, const Words& known) {
  const std::string near = nearest(word, known);
  return bad_input("there is no {} '{}'; {}", what, shortened(word, 80),
                   near.empty() ? "choose from " + shortened(joined(known), 400)
                                : "did you mean '" + near + "'?");
}

Result<std::string> text_in(const toml::node& value) {
  const auto* text = value.as_string();
  if (text == nullptr) return bad_input("the value must be a text in quotes");
  if (text->get().find('\0') != std::string::npos) return bad_input("a text cannot hold NUL");
  return text->get();
}

Result<Words> texts_in(const toml::node& value) {
  const Error wrong = bad_input(R"(the value must be a list of texts in quotes, like ["a", "b"])");
  const toml::array* list = value.as_array();
  if (list == nullptr) return wrong;
  Words texts;
  for (const toml::node& one : *list) {
    auto text = text_in(one);
    if (!text) return one.is_string() ? text.error() : wrong;
    texts.push_back(std::move(*text));
  }
  return texts;
}

}  // namespace mesh::cli
