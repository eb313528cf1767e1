// A command's syntax as plain data, and the words that were typed for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh::cli {

using Words = std::vector<std::string>;

struct Option {
  /// Without its dashes.
  std::string_view name;
  /// What the help calls its value; empty for a flag.
  std::string_view value;
  std::string_view help;
  char letter = '\0';
  bool repeats = false;
};

enum class Operands {
  none,
  one,
  many,
  /// The first word that is no option ends the options.
  command,
  /// A name, and then as `command`.
  named_command
};

struct Syntax {
  std::string_view name;
  std::string_view summary;
  Operands operands = Operands::none;
  /// What the help calls them.
  std::string_view operand_name;
  std::vector<Option> options;
  std::vector<std::string_view> examples;
};

struct Arguments {
  /// The options that were given, by name.
  std::map<std::string, Words, std::less<>> options;
  Words operands;
  /// The text to print in place of doing anything, when it was asked for.
  std::string help;

  bool has(std::string_view name) const { return options.contains(name); }
  Words all(std::string_view name) const;
  /// Its last value, or nothing.
  std::string text(std::string_view name) const;

  /// Each returns `fallback` when the option was not given.
  Result<std::int64_t> number(std::string_view name, std::int64_t fallback, std::int64_t least,
                              std::int64_t most = INT64_MAX) const;
  Result<std::uint64_t> milliseconds(std::string_view name, std::uint64_t fallback) const;

  /// Refuses more than one of these options.
  Result<> at_most_one_of(const std::vector<std::string_view>& names) const;
};

/// Puts an option's name before an error about its value.
Error in_option(std::string_view name, const Error& error);

Result<Arguments> parse_arguments(const Syntax& syntax, const Words& words);

}  // namespace mesh::cli
