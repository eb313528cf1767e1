// Splits a script into simple commands, and looks in each for a value that is read as script.
#include "input/shell_warning.hpp"

#include <algorithm>

#include "exec/placeholders.hpp"
#include "input/job_draft.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr auto npos = std::string_view::npos;
/// Substitutions inside more than this many others are taken for text, which bounds the stack.
constexpr int deepest_substitution = 16;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

struct SimpleCommand {
  /// Without their quotes, and without redirections.
  Words words;
  /// The text that a here-document, or an `echo` before it in a pipeline, gives it to read.
  Words input;

  /// Its words from the command's name on.
  Words invoked() const {
    const auto name = std::find_if(words.begin(), words.end(), [](const std::string& word) {
      return word.find('=') == npos && !is_among(word, {"!", "{", "if", "then", "elif", "else",
                                                        "do", "while", "until", "command", "exec"});
    });
    return {name, words.end()};
  }
};

class Splitter {
 public:
  /// Appends to `commands` those of the script, and of the substitutions in it.
  Splitter(std::string_view script, std::vector<SimpleCommand>& commands, int depth = 0)
      : rest_(script), commands_(commands), depth_(depth) {}

  /// Stops after a `closer` that nothing has opened, and returns what is left.
  std::string_view split(char closer = '\0') {
    for (int open = 0; !rest_.empty();) {
      const char letter = rest_.front();
      if (letter == closer && open == 0) {
        take(1);
        break;
      }
      if (letter == '(') ++open;
      if (letter == ')' && open > 0) --open;
      step(letter, closer);
    }
    end_command(false);
    return rest_;
  }

 private:
  static constexpr std::string_view word_ends = " \t\n;&|()<>";

  struct Document {
    std::string delimiter;
    /// Its place among the commands, once its command has ended.
    std::size_t reader = npos;
  };

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void step(char letter, char closer) {
    if (letter == ' ' || letter == '\t') {
      take(1);
    } else if (rest_.starts_with("\\\n") || rest_.starts_with("||")) {
      if (take(2) == "||") end_command(false);
    } else if (letter == '#') {
      take(rest_.find('\n'));
    } else if (letter == '<' || letter == '>') {
      take_redirection(closer);
    } else if (word_ends.find(letter) != npos) {
      take(1);
      end_command(letter == '|');
      if (letter == '\n') take_documents();
    } else {
      std::string word = take_word(closer);
      const bool is_descriptor = word.find_first_not_of("0123456789") == npos &&
                                 (rest_.starts_with('<') || rest_.starts_with('>'));
      if (!is_descriptor) current_.words.push_back(std::move(word));
    }
  }

  std::string take_word(char closer) {
    std::string word;
    for (bool quoted = false; !rest_.empty();) {
      const char letter = rest_.front();
      if (!quoted && (letter == closer || word_ends.find(letter) != npos)) break;
      if (letter == '"') {
        quoted = !quoted;
        take(1);
      } else if (letter == '\'' && !quoted) {
        take(1);
        word += take(rest_.find('\''));
        take(1);
      } else if (rest_.starts_with("${") || (rest_.starts_with("\\{") && !quoted)) {
        // That brace opens no placeholder.
        take(2);
        word += '_';
      } else if (letter == '\\') {
        word += take(2).substr(1);
      } else if ((letter == '`' || rest_.starts_with("$(")) && depth_ < deepest_substitution) {
        word += take_substitution();
      } else {
        word += take(1);
      }
    }
    return word;
  }

  /// Its text stays part of the word, since its output may well repeat a value in it.
  std::string_view take_substitution() {
    const bool backticks = rest_.starts_with('`');
    Splitter inner(rest_.substr(backticks ? 1 : 2), commands_, depth_ + 1);
    return take(rest_.size() - inner.split(backticks ? '`' : ')').size());
  }

  void take_redirection(char closer) {
    const std::string_view sign = take(rest_.find_first_not_of("<>&|-"));
    take(rest_.find_first_not_of(" \t"));
    std::string target = take_word(closer);
    if (sign == "<<" || sign == "<<-") documents_.push_back({std::move(target)});
  }

  void take_documents() {
    for (const Document& document : std::exchange(documents_, {})) {
      while (!rest_.empty()) {
        const std::string_view line = take(rest_.find('\n'));
        take(1);
        if (trimmed(line) == document.delimiter) break;
        if (document.reader != npos) commands_[document.reader].input.emplace_back(line);
      }
    }
  }

  void end_command(bool piped) {
    if (current_.words.empty()) return;
    for (Document& document : documents_) {
      if (document.reader == npos) document.reader = commands_.size();
    }
    Words words = current_.invoked();
    commands_.push_back(std::exchange(current_, {}));
    if (piped && !words.empty() && is_among(words.front(), {"echo", "printf"})) {
      current_.input = std::move(words);
    }
  }

  std::string_view rest_;
  std::vector<SimpleCommand>& commands_;
  int depth_;
  SimpleCommand current_;
  /// Those that begin after the current line.
  std::vector<Document> documents_;
};

bool is_shell(const std::string& word) {
  return is_among(base_name(word),
                  {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh"});
}

/// The word that a shell named at `shell` reads as its script; the number of words if it reads its
/// input; or 0 if it reads a file or is no shell.
std::size_t script_word(const Words& command, std::size_t shell) {
  if (!is_shell(command[shell])) return 0;
  bool has_script = false;
  for (std::size_t index = shell + 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    if (!word.starts_with('-') && !word.starts_with('+')) return has_script ? index : 0;
    if (word.starts_with("--")) continue;
    has_script = has_script || word.find('c') != npos;
    if (word.ends_with('o') || word.ends_with('O')) ++index;
  }
  return command.size();
}

/// Two rows that differ in every part of every cell show whether words take in a value.
bool takes_a_value(const Words& words, const Words& columns) {
  const CommandTemplate filled({.columns = columns, .command = words});
  const std::size_t width = std::max<std::size_t>(1, columns.size());
  return filled.argv({1, Cells(width, "a/a")}) != filled.argv({1, Cells(width, "b/b")});
}

std::string warning(std::string_view reader, std::string_view fix) {
  return fmt::format("{} will read each value as script, so a line such as $(reboot) would run; {}",
                     reader, fix);
}

std::optional<std::string> check_shells(const SimpleCommand& command, const msg::JobSpec& spec) {
  const Words& words = command.words;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::size_t script = script_word(words, index);
    if (script == 0) continue;
    if (script == words.size()) {
      const bool is_run = index + command.invoked().size() == words.size();
      if (!is_run || !takes_a_value(command.input, spec.columns)) continue;
      return warning(words[index] + " in the --shell script",
                     "write the commands of its input in the script itself");
    }
    if (!takes_a_value({words[script]}, spec.columns)) continue;
    if (spec.command.empty()) {
      return warning(
          words[index] + " -c in the --shell script",
          fmt::format("pass the value as an argument: {} -c '... \"$1\"' sh {{}}", words[index]));
    }
    return warning(words[index] + " -c",
                   fmt::format("--shell {} is safe, as it passes values as data",
                               shell_word(shortened(words[script], 200))));
  }
  return std::nullopt;
}

std::optional<std::string> check_builtins(const SimpleCommand& command, const msg::JobSpec& spec) {
  const Words words = command.invoked();
  if (words.empty() || !is_among(words.front(), {"eval", "trap"})) return std::nullopt;
  if (!takes_a_value(words, spec.columns)) return std::nullopt;
  return warning(
      words.front() + " in the --shell script",
      fmt::format("keep the value in a variable: v={{}}; {} '... \"$v\"'", words.front()));
}

}  // namespace

std::optional<std::string> shell_warning(const msg::JobSpec& spec) {
  if (!spec.command.empty()) return check_shells({.words = spec.command}, spec);
  std::vector<SimpleCommand> commands;
  Splitter(spec.shell, commands).split();
  for (const SimpleCommand& command : commands) {
    if (auto found = check_shells(command, spec)) return found;
    if (auto found = check_builtins(command, spec)) return found;
  }
  return std::nullopt;
}

}  // namespace mesh::cli
