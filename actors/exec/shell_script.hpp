// Rewrites a shell script so that its placeholders become variables.
//
// Values never enter the script's text: they come as its arguments. So even where this reads the
// quoting wrongly, a value can be split into words but cannot be run.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace mesh {

struct ScriptValue {
  /// Of the placeholder as it was written.
  std::size_t length = 0;
  /// Which of the script's arguments holds the value, from 1.
  std::size_t argument = 0;
};

/// Says whether a text begins with a placeholder.
using FindScriptValue = std::function<std::optional<ScriptValue>(std::string_view)>;

/// The result takes its arguments into variables and clears them, and keeps its line numbers.
std::string rewrite_script(std::string_view script, const FindScriptValue& find);

}  // namespace mesh
