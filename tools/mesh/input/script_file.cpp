// Decodes a script, and finds and splits its directives by the rules of sbatch.
#include "input/script_file.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::string_view mesh_mark = "#MESH";
constexpr std::string_view sbatch_mark = "#SBATCH";

std::size_t script_line_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

/// No interpreter wants the CRs of Windows, and a shell takes them for part of a word.
void unify_line_ends(std::string& text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::string kept;
  kept.reserve(text.size());
  for (const char letter : text) {
    while (letter == '\n' && kept.ends_with('\r')) kept.pop_back();
    kept += letter;
  }
  // 0x1a is how DOS marks the end of a file.
  kept.resize(kept.find_last_not_of("\r\x1a") + 1);
  text = std::move(kept);
}

Result<> decode_script(ItemFile& file) {
  if (auto converted = convert_to_utf8(file); !converted) return converted;
  if (const std::size_t nul = file.content.find('\0'); nul != std::string::npos) {
    return file.error_at(script_line_at(file.content, nul),
                         "a script cannot hold a NUL byte; save it as UTF-8, or if it is a binary, "
                         "run it as a command and ship it with --send");
  }
  unify_line_ends(file.content);
  const std::size_t first = file.content.find_first_not_of(" \t\n");
  if (first == std::string::npos)
    return bad_input("{} is empty; there is nothing to run", file.name);
  if (first > 0 && file.content.compare(first, 2, "#!") == 0) {
    return file.error_at(
        script_line_at(file.content, first),
        "#! counts only at the very start of a script; delete the space before it");
  }
  return {};
}

/// Quotes and backslashes group words, and nothing is expanded. A # begins a comment, for sbatch
/// even within a word.
Result<Words> split_directive(std::string_view mark, std::string_view text) {
  Words words;
  bool in_word = false;
  char quote = '\0';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote == '\0' && letter == '#' && (!in_word || mark == sbatch_mark)) break;
    if (quote == '\0' && (letter == ' ' || letter == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == '\\' && quote != '\'') {
      if (++at == text.size()) return bad_input("a \\ does not join lines here; begin each anew");
      words.back() += text[at];
    } else if (letter == quote) {
      quote = '\0';
    } else if (quote == '\0' && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  if (quote != '\0') return bad_input("a {} is not closed; close it on this line", quote);
  return words;
}

/// What a word processor makes of spaces, dashes and quotes. In a value these would go unnoticed.
std::optional<std::string_view> typographic_sign_in(std::string_view text) {
  for (const std::string_view sign : {"\u00a0", "\u2018", "\u201c"}) {
    const std::size_t at = text.find(sign);
    if (at == std::string_view::npos || text.find_first_of("\"'#") < at) continue;
    return sign == "\u00a0" ? "a no-break space" : "a curly quote";
  }
  return std::nullopt;
}

/// The mark that a line begins with, or nothing.
std::string_view mark_of(std::string_view line) {
  for (const std::string_view mark : {mesh_mark, sbatch_mark}) {
    if (!line.starts_with(mark)) continue;
    const auto next = static_cast<unsigned char>(line == mark ? ' ' : line[mark.size()]);
    if (std::isalnum(next) == 0 && next != '_') return mark;
  }
  return {};
}

Result<> add_directive(ScriptFile& script, std::size_t number, std::string_view line) {
  const std::string_view mark = mark_of(line);
  line.remove_prefix(mark.size());
  if (const auto sign = typographic_sign_in(line)) {
    return script.source.error_at(
        number, fmt::format("this line has {}; type a plain one in its place", *sign));
  }
  auto words = split_directive(mark, line);
  if (!words) return script.source.error_at(number, words.error().message);
  (mark == mesh_mark ? script.mesh_lines : script.sbatch_lines)
      .push_back({number, std::move(*words)});
  return {};
}

}  // namespace

void ScriptFile::warn(std::size_t line, std::string_view message) {
  warnings.emplace(line, source.error_at(line, message).message);
}

Result<ScriptFile> read_script_file(ItemFile source) {
  if (const auto decoded = decode_script(source); !decoded) return decoded.error();
  ScriptFile script{.source = std::move(source)};
  std::string_view rest = script.source.content;
  script.for_slurm = rest.find("SLURM_ARRAY_TASK_ID") != std::string_view::npos;
  std::size_t first_command = 0;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const std::string_view bare = trimmed(line);
    const std::string_view mark = mark_of(bare);
    script.for_slurm = script.for_slurm || mark == sbatch_mark;
    if (mark.empty()) {
      if (first_command == 0 && !bare.empty() && !bare.starts_with('#')) first_command = number;
      if (script.for_slurm && bare.starts_with("srun ")) {
        script.warn(number,
                    "mesh has no srun; drop it to run the command once, or submit that command "
                    "with -n N for a gang");
      }
    } else if (first_command != 0) {
      script.warn(number, fmt::format("this {} line is ignored, since it comes after the first "
                                      "command, on line {}",
                                      mark, first_command));
    } else if (!line.starts_with(mark)) {
      script.warn(number, fmt::format("this {} line is ignored, since it is indented", mark));
    } else if (const auto added = add_directive(script, number, line); !added) {
      return added.error();
    }
  }
  return script;
}

}  // namespace mesh::cli
