// Lines from a terminal, with editing, history and completion.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "input/arguments.hpp"

namespace mesh::cli {

/// Gives the words that may follow the whole ones that have been typed.
using Completer = std::function<Words(const Words& before)>;

Words words_of(std::string_view line);

/// There is one at a time.
class LineEditor {
 public:
  /// Loads libedit, which no other command should pay for at its start.
  static Result<std::unique_ptr<LineEditor>> open(std::string history_path, Completer completer);

  LineEditor() = default;
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  virtual ~LineEditor() = default;

  /// Empty after Ctrl-C. Nothing after Ctrl-D or SIGTERM, or when the terminal has gone.
  virtual std::optional<std::string> read(std::string prompt) = 0;
};

}  // namespace mesh::cli
