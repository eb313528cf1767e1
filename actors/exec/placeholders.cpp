// Finds placeholders, and fills them in.
#include "exec/placeholders.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "exec/shell_script.hpp"

namespace mesh {
namespace {

std::string_view without_extension(std::string_view path) {
  const std::size_t last = path.find_last_of("./");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

std::string_view base_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// As dirname(1).
std::string_view folder_of(std::string_view path) {
  const std::size_t name_end = path.find_last_not_of('/');
  if (name_end == std::string_view::npos) return path.empty() ? "." : "/";
  const std::size_t slash = path.rfind('/', name_end);
  if (slash == std::string_view::npos) return ".";
  const std::size_t end = path.find_last_not_of('/', slash);
  return end == std::string_view::npos ? "/" : path.substr(0, end + 1);
}

std::string folded(std::string_view name) {
  name.remove_prefix(std::min(name.size(), name.find_first_not_of(" \t")));
  std::string result{name.substr(0, name.find_last_not_of(" \t") + 1)};
  for (char& letter : result) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

std::optional<std::size_t> find_column(const std::vector<std::string>& columns,
                                       std::string_view name) {
  const auto exact = std::find(columns.begin(), columns.end(), name);
  if (exact != columns.end()) return static_cast<std::size_t>(exact - columns.begin());
  // `{ name }` is a block in awk or in a shell.
  if (name.front() == ' ' || name.back() == ' ') return std::nullopt;
  std::optional<std::size_t> found;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (folded(columns[index]) != folded(name)) continue;
    if (found) return std::nullopt;
    found = index;
  }
  return found;
}

bool looks_like_a_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) {
    return std::isalpha(c) != 0 || c == '_' || c > 127;
  };
  const auto belongs = [&](unsigned char c) {
    return is_letter(c) || std::isdigit(c) != 0 || c == '-' || c == ' ';
  };
  return is_letter(static_cast<unsigned char>(text.front())) && text.back() != ' ' &&
         std::all_of(text.begin(), text.end(), belongs);
}

}  // namespace

CommandTemplate::CommandTemplate(const msg::JobSpec& spec) : columns_(spec.columns) {
  for (const std::string& word : spec.command) words_.push_back(parse_word(word));
  if (words_.empty() && !spec.shell.empty()) parse_script(spec.shell);
}

std::optional<CommandTemplate::Piece> CommandTemplate::match(std::string_view text,
                                                             bool after_dollar) {
  constexpr std::array<std::pair<std::string_view, Part>, 6> fixed{
      {{"{}", Part::value},
       {"{#}", Part::number},
       {"{.}", Part::no_extension},
       {"{/}", Part::base},
       {"{//}", Part::folder},
       {"{/.}", Part::base_no_extension}}};
  if (!text.starts_with('{')) return std::nullopt;
  for (const auto& [spelling, part] : fixed) {
    if (text.starts_with(spelling)) return Piece{.part = part, .text = std::string{spelling}};
  }
  const std::size_t close = text.find_first_of("{}", 1);
  if (columns_.empty() || close == std::string_view::npos || text[close] != '}')
    return std::nullopt;
  const std::string_view name = text.substr(1, close - 1);
  if (const auto column = find_column(columns_, name)) {
    return Piece{Part::column, *column, std::string{text.substr(0, close + 1)}};
  }
  if (!after_dollar && looks_like_a_name(name) &&
      std::find(unknown_columns_.begin(), unknown_columns_.end(), name) == unknown_columns_.end()) {
    unknown_columns_.emplace_back(name);
  }
  return std::nullopt;
}

CommandTemplate::Word CommandTemplate::parse_word(std::string_view text) {
  Word word;
  for (std::size_t at = 0; at < text.size();) {
    if (auto piece = match(text.substr(at), at > 0 && text[at - 1] == '$')) {
      at += piece->text.size();
      word.push_back(std::move(*piece));
      continue;
    }
    if (word.empty() || word.back().part != Part::text) word.emplace_back();
    word.back().text += text[at++];
  }
  return word;
}

void CommandTemplate::parse_script(std::string_view script) {
  std::vector<Piece> values;
  const std::string rewritten =
      rewrite_script(script, [&](std::string_view text) -> std::optional<ScriptValue> {
        const auto piece = match(text, false);
        if (!piece) return std::nullopt;
        const auto index = static_cast<std::size_t>(
            std::find(values.begin(), values.end(), *piece) - values.begin());
        if (index == values.size()) values.push_back(*piece);
        return ScriptValue{.length = piece->text.size(), .argument = index + 1};
      });
  for (const char* text : {"/bin/sh", "-c", rewritten.c_str(), "sh"}) {
    words_.push_back({Piece{.text = text}});
  }
  for (const Piece& value : values) words_.push_back({value});
}

std::string CommandTemplate::fill(const Piece& piece, const Item& item) {
  switch (piece.part) {
    case Part::text:
      return piece.text;
    case Part::value:
      return item.value();
    case Part::number:
      return std::to_string(item.number);
    case Part::no_extension:
      return std::string{without_extension(item.value())};
    case Part::base:
      return std::string{base_of(item.value())};
    case Part::folder:
      return std::string{folder_of(item.value())};
    case Part::base_no_extension:
      return std::string{without_extension(base_of(item.value()))};
    case Part::column:
      return piece.column < item.cells.size() ? item.cells[piece.column] : std::string{};
  }
  return {};
}

std::vector<std::string> CommandTemplate::argv(const Item& item) const {
  std::vector<std::string> arguments(words_.size());
  for (std::size_t index = 0; index < words_.size(); ++index) {
    for (const Piece& piece : words_[index]) arguments[index] += fill(piece, item);
  }
  return arguments;
}

bool CommandTemplate::varies(std::size_t word) const {
  return word < words_.size() &&
         std::any_of(words_[word].begin(), words_[word].end(),
                     [](const Piece& piece) { return piece.part != Part::text; });
}

}  // namespace mesh
