// Refuses the options that make no sense on a terminal.
#include "input/terminal_option.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/system_random.hpp"
#include "show/raw_terminal.hpp"

namespace mesh::cli {

Result<> check_terminal_option(const Arguments& arguments) {
  if (!arguments.has("pty")) return {};
  const std::vector<std::pair<Words, std::string_view>> conflicts{
      {{"array", "each-line", "csv", "endless", "open"}, "runs one item"},
      {{"program", "image"}, "runs a command or a --shell script"},
      {{"attempts", "crash-limit"}, "never starts its item a second time"},
      {{"key"}, "cannot attach to an earlier job"},
      {{"json", "tag"}, "shows the terminal's output as it is"}};
  for (const auto& [names, why] : conflicts) {
    for (const std::string& name : names) {
      if (arguments.has(name)) return bad_input("--pty {}; leave out --{} or --pty", why, name);
    }
  }
  return {};
}

void read_terminal_option(const Arguments& arguments, msg::JobSpec& spec) {
  if (!arguments.has("pty")) return;
  while (spec.terminal == 0) spec.terminal = random_number();
  const TerminalSize size = terminal_size();
  spec.terminal_rows = size.rows;
  spec.terminal_columns = size.columns;
  spec.crash_limit = 1;
  spec.keep = msg::Keep::collect;
  // Also under --clean-env, since it describes the terminal.
  const auto is_term = [](const std::string& one) { return one.starts_with("TERM="); };
  const char* term = std::getenv("TERM");
  if (term != nullptr && std::ranges::none_of(spec.env, is_term)) {
    spec.env.push_back(std::string{"TERM="} + term);
  }
}

}  // namespace mesh::cli
