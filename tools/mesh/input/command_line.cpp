// Parses a command's options and writes its help. The one file that includes CLI11.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "input/arguments.hpp"

namespace mesh::cli {
namespace {

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Syntax& syntax) : syntax_(syntax) { column_width(26); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return fmt::format("\nUsage: mesh {} [OPTIONS]{}{}\n", syntax_.name,
                       syntax_.operand_name.empty() ? "" : " ", syntax_.operand_name);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_items_expected_max() == 0 ? "" : " " + option->get_type_name();
  }

  std::string make_footer(const CLI::App* /*app*/) const override {
    std::string footer = syntax_.examples.size() == 1 ? "Example:\n" : "Examples:\n";
    for (const std::string_view example : syntax_.examples)
      footer += fmt::format("  {}\n", example);
    return footer;
  }

 private:
  const Syntax& syntax_;
};

/// Whether the next word is the value of this one, as after `--jobs` or `-kj`.
bool wants_value(const Syntax& syntax, std::string_view word) {
  const auto takes_one = [&](const auto& is_meant) {
    return std::any_of(syntax.options.begin(), syntax.options.end(), [&](const Option& option) {
      return is_meant(option) && !option.value.empty();
    });
  };
  if (word.starts_with("--")) {
    return takes_one([&](const Option& option) { return option.name == word.substr(2); });
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    if (takes_one([&](const Option& option) { return option.letter == word[at]; })) {
      return at + 1 == word.size();
    }
  }
  return false;
}

bool is_operand(const Syntax& syntax, std::string_view word) {
  if (word.size() < 2 || !word.starts_with('-')) return true;
  // As in `mesh call counter add -5`.
  return syntax.operands == Operands::many && word[1] >= '0' && word[1] <= '9';
}

/// Operands never pass through CLI11, which gives meanings of its own to `{}`, `[a,b]` and `%%`.
Words take_options(const Syntax& syntax, const Words& words, Words& operands) {
  Words options;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (is_operand(syntax, *word)) {
      if (syntax.operands == Operands::command) break;
      if (syntax.operands == Operands::named_command && !operands.empty()) break;
      operands.push_back(*word);
    } else if (word->ends_with('=') && wants_value(syntax, word->substr(0, word->size() - 1))) {
      // CLI11 would take the next word in place of the empty value.
      options.insert(options.end(), {word->substr(0, word->size() - 1), ""});
    } else {
      options.push_back(*word);
      if (wants_value(syntax, *word) && word + 1 != words.end()) options.push_back(*++word);
    }
  }
  if (word != words.end() && *word == "--") ++word;
  operands.insert(operands.end(), word, words.end());
  return options;
}

void declare(CLI::App& app, const Option& option) {
  std::string names = fmt::format("--{}", option.name);
  if (option.letter != '\0') names = fmt::format("-{},{}", option.letter, names);
  const std::string help{option.help};
  if (option.value.empty()) {
    app.add_flag(names, help)->disable_flag_override();
    return;
  }
  app.add_option(names, CLI::callback_t{}, help)
      ->type_name(std::string{option.value})
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

Result<> check_counts(const Syntax& syntax, const Arguments& arguments) {
  for (const Option& option : syntax.options) {
    if (!option.value.empty() && !option.repeats && arguments.all(option.name).size() > 1) {
      return bad_input("--{} is given more than once", option.name);
    }
  }
  const Words& operands = arguments.operands;
  if (syntax.operands == Operands::command) return {};
  // As in any usage line, brackets mark what may be left out.
  const bool needed = syntax.operands != Operands::none && !syntax.operand_name.starts_with('[');
  if (needed && operands.empty()) {
    return bad_input("{} is missing",
                     syntax.operand_name.substr(0, syntax.operand_name.find_first_of(". ")));
  }
  if (syntax.operands == Operands::named_command) return {};
  const std::size_t most = syntax.operands == Operands::one ? 1 : 0;
  if (syntax.operands != Operands::many && operands.size() > most) {
    return bad_input("'{}' is one word too many", operands[most]);
  }
  return {};
}

Error usage_error(const Syntax& syntax, std::string_view cause) {
  return bad_input("{}; see `mesh {} --help`", cause, syntax.name);
}

}  // namespace

Result<Arguments> parse_arguments(const Syntax& syntax, const Words& words) {
  Arguments arguments;
  Words options = take_options(syntax, words, arguments.operands);
  CLI::App app{std::string{syntax.summary}};
  app.set_help_flag("-h,--help", "Print this help");
  app.allow_extras();
  for (const Option& option : syntax.options) declare(app, option);
  std::reverse(options.begin(), options.end());
  try {
    app.parse(options);
  } catch (const CLI::CallForHelp&) {
    app.formatter(std::make_shared<HelpFormatter>(syntax));
    arguments.help = app.help();
    return arguments;
  } catch (const CLI::ParseError& error) {
    return usage_error(syntax, error.what());
  }
  if (const Words unknown = app.remaining(); !unknown.empty()) {
    return usage_error(syntax, "there is no option " + unknown.front());
  }
  for (const CLI::Option* option : app.parse_order()) {
    arguments.options[option->get_lnames().front()] = option->results();
  }
  if (const auto counted = check_counts(syntax, arguments); !counted) {
    return usage_error(syntax, counted.error().message);
  }
  return arguments;
}

}  // namespace mesh::cli
