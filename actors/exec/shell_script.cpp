// Follows a script's quoting far enough to know how a variable must be written at each place.
#include "exec/shell_script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

namespace mesh {
namespace {

enum class Quoting {
  script,
  substitution,
  backticks,
  arithmetic,
  parameter,
  single_quotes,
  double_quotes,
  document,
  /// A here-document with a quoted delimiter.
  literal_document
};

struct Level {
  Quoting quoting = Quoting::script;
  /// Open parentheses and `case` statements, whose `)` does not end a substitution.
  int parentheses = 0;
  int cases = 0;
  /// For a here-document: its last line, and whether tabs may come before that.
  std::string delimiter;
  bool strips_tabs = false;
};

bool among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

constexpr std::string_view separators = " \t\n;&|()<>";
/// Stands in for a quoted delimiter, which need not be a plain word.
constexpr std::string_view plain_delimiter = "_mesh_end_of_document";

class Rewriter {
 public:
  Rewriter(std::string_view script, const FindScriptValue& find) : rest_(script), find_(find) {}

  std::string run() {
    while (!rest_.empty()) step();
    return prologue() + out_;
  }

 private:
  Level& level() { return levels_.back(); }

  void copy(std::size_t count) {
    out_ += rest_.substr(0, count);
    rest_.remove_prefix(std::min(count, rest_.size()));
  }

  bool enter(std::string_view opener, Quoting quoting) {
    if (!rest_.starts_with(opener)) return false;
    copy(opener.size());
    levels_.push_back({quoting});
    return true;
  }

  bool leave(std::string_view closer) {
    if (!rest_.starts_with(closer)) return false;
    copy(closer.size());
    levels_.pop_back();
    return true;
  }

  void step() {
    const Quoting quoting = level().quoting;
    const bool in_document = quoting == Quoting::document || quoting == Quoting::literal_document;
    if ((in_document && end_document()) || placeholder()) return;
    if (!special(quoting)) copy(1);
  }

  /// Consumes what has a meaning under that quoting, if that comes next.
  bool special(Quoting quoting) {
    switch (quoting) {
      case Quoting::single_quotes:
        return leave("'");
      case Quoting::double_quotes:
        return leave("\"") || quoted_backslash() || expansion();
      case Quoting::document:
        return quoted_backslash() || expansion();
      case Quoting::literal_document:
        if (among(rest_.front(), "\\$`")) out_ += '\\';
        return false;
      case Quoting::arithmetic:
        return (level().parentheses == 0 && leave("))")) || expansion() || parenthesis();
      case Quoting::parameter:
        return leave("}") || expansion() || enter("\"", Quoting::double_quotes) ||
               (!parameter_is_quoted() && enter("'", Quoting::single_quotes));
      case Quoting::backticks:
        return leave("`") || command_text();
      case Quoting::substitution:
        return (level().parentheses == 0 && level().cases == 0 && leave(")")) || command_text();
      case Quoting::script:
        return command_text();
    }
    return false;
  }

  bool parameter_is_quoted() const {
    const auto outer = std::find_if(levels_.rbegin(), levels_.rend(), [](const Level& one) {
      return one.quoting != Quoting::parameter;
    });
    return outer->quoting == Quoting::double_quotes || outer->quoting == Quoting::document;
  }

  bool placeholder() {
    const auto value = find_(rest_);
    if (!value) return false;
    rest_.remove_prefix(value->length);
    arguments_ = std::max(arguments_, value->argument);
    const std::string variable = fmt::format("${{_mesh_{}}}", value->argument);
    switch (level().quoting) {
      case Quoting::arithmetic:
        numeric_.insert(value->argument);
        [[fallthrough]];
      case Quoting::double_quotes:
      case Quoting::document:
      case Quoting::literal_document:
        out_ += variable;
        break;
      case Quoting::single_quotes:
        out_ += "'\"" + variable + "\"'";
        break;
      default:
        out_ += '"' + variable + '"';
    }
    return true;
  }

  /// In quotes a backslash before a brace is itself, and must not escape the variable's `$`.
  bool quoted_backslash() {
    if (!rest_.starts_with("\\{")) return false;
    out_ += '\\';
    copy(1);
    return true;
  }

  bool expansion() {
    if (rest_.starts_with('\\') || rest_.starts_with("$$")) {
      copy(2);
      return true;
    }
    return enter("$((", Quoting::arithmetic) || enter("$(", Quoting::substitution) ||
           enter("${", Quoting::parameter) || enter("`", Quoting::backticks);
  }

  bool parenthesis() {
    if (rest_.front() == '(') ++level().parentheses;
    if (rest_.front() == ')' && level().parentheses > 0) --level().parentheses;
    return false;
  }

  bool command_text() {
    if (out_.empty() || among(out_.back(), separators)) {
      if (rest_.front() == '#') {
        copy(rest_.find_first_of(level().quoting == Quoting::backticks ? "\n`" : "\n"));
        return true;
      }
      count_cases();
    }
    if (rest_.front() == '\n' && !documents_.empty()) {
      copy(1);
      levels_.insert(levels_.end(), documents_.rbegin(), documents_.rend());
      documents_.clear();
      return true;
    }
    return expansion() || enter("'", Quoting::single_quotes) ||
           enter("\"", Quoting::double_quotes) || announce_document() || parenthesis();
  }

  void count_cases() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(separators));
    if (word != "case" && word != "esac") return;
    const std::string_view before{out_.data(), out_.find_last_not_of(" \t") + 1};
    const std::string_view previous = before.substr(before.find_last_of(separators) + 1);
    // Anywhere but at the start of a command these are ordinary words.
    for (const std::string_view opener : {"", "{", "!", "if", "then", "else", "elif", "do"}) {
      if (previous == opener)
        level().cases = std::max(0, level().cases + (word == "case" ? 1 : -1));
    }
  }

  /// Takes `<<WORD`. A quoted word would keep variables from expanding, so it is replaced, and
  /// the document's own text is escaped instead.
  bool announce_document() {
    if (!rest_.starts_with("<<")) return false;
    if (rest_.starts_with("<<<")) {
      copy(3);
      return true;
    }
    Level document{.quoting = Quoting::document, .strips_tabs = rest_.starts_with("<<-")};
    copy(rest_.find_first_not_of(" \t", document.strips_tabs ? 3 : 2));
    char quote = 0;
    for (; !rest_.empty() && (quote != 0 || !among(rest_.front(), separators));
         rest_.remove_prefix(1)) {
      const char letter = rest_.front();
      if (letter != quote && (quote != 0 || !among(letter, "'\"\\"))) {
        document.delimiter += letter;
        continue;
      }
      document.quoting = Quoting::literal_document;
      if (letter != '\\') quote = quote == 0 ? letter : '\0';
    }
    out_ += document.quoting == Quoting::document ? document.delimiter : plain_delimiter;
    documents_.push_back(std::move(document));
    return true;
  }

  bool end_document() {
    if (out_.back() != '\n') return false;
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    const std::size_t length = line.size();
    while (level().strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
    if (line != level().delimiter) return false;
    out_ += level().quoting == Quoting::document ? line : plain_delimiter;
    rest_.remove_prefix(length);
    copy(1);
    levels_.pop_back();
    return true;
  }

  /// Variables outlast `shift`, `set` and function calls, which arguments do not.
  std::string prologue() const {
    std::string text;
    for (std::size_t argument = 1; argument <= arguments_; ++argument) {
      text += fmt::format("_mesh_{0}=${{{0}}}; ", argument);
    }
    // Arithmetic evaluates a value, and in some shells that can run a command.
    for (const std::size_t argument : numeric_) {
      text += fmt::format(
          "case ${{_mesh_{}#-}} in ''|*[!0-9]*) "
          "echo 'mesh: a placeholder in arithmetic is not a whole number' >&2; exit 2;; esac; ",
          argument);
    }
    return arguments_ == 0 ? text : text + "set --; ";
  }

  std::string_view rest_;
  const FindScriptValue& find_;
  std::string out_;
  std::vector<Level> levels_{Level{}};
  /// Here-documents that begin after the current line.
  std::vector<Level> documents_;
  std::size_t arguments_ = 0;
  std::set<std::size_t> numeric_;
};

}  // namespace

std::string rewrite_script(std::string_view script, const FindScriptValue& find) {
  return Rewriter(script, find).run();
}

}  // namespace mesh
