// Runs another program to its end, within bounds on its time and its output. Any thread may.
#pragma once

#include <string>
#include <string_view>

#include "input/arguments.hpp"

namespace mesh::cli::hosts {

struct ChildRun {
  /// The first is looked up in PATH.
  Words words;
  std::string_view input;
  Duration limit{};
  /// It is ended once it has printed this much.
  std::size_t out_bytes = 0;
};

struct ChildEnd {
  /// -1 unless it exited by itself.
  int code = -1;
  bool timed_out = false;
  std::string out;
  /// Only the end of it.
  std::string err;
};

/// Fails if the program cannot be started, or after a caught interrupt.
Result<ChildEnd> run_child(ChildRun run);

}  // namespace mesh::cli::hosts
