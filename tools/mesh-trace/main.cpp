// The program behind `mesh trace`. It holds the actors' classes, which `mesh` itself does without.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "show/interrupt.hpp"
#include "trace_command.hpp"

namespace mesh::cli {
namespace {

constexpr std::string_view prefix = "trace ";

std::array<TraceCommand, 3> commands() {
  return {show_command(), replay_command(), export_command()};
}

std::string overview() {
  std::string text =
      "Read the traces that `mesh-node --trace` records. No member need be running.\n\n"
      "Usage: mesh trace COMMAND [OPTIONS] PATH...\n\n";
  for (const TraceCommand& command : commands()) {
    text += fmt::format("  {:<10}{}\n", command.syntax.name.substr(prefix.size()),
                        command.syntax.summary);
  }
  return text +
         "\nA PATH is a segment, a member's trace or state folder, or a folder of such folders.\n"
         "`mesh trace COMMAND --help` lists a command's options.\n\n"
         "Example:\n  mesh trace replay ~/.local/state/mesh/trace\n";
}

Result<> run(const TraceCommand& command, const Words& words, Console& console) {
  const auto arguments = parse_arguments(command.syntax, words);
  if (!arguments) return arguments.error();
  if (!arguments->help.empty()) {
    console.print(arguments->help);
    return {};
  }
  const auto traces = find_traces(arguments->operands);
  if (!traces) return traces.error();
  return command.perform(*arguments, *traces, console);
}

Result<> perform(Words words, Console& console) {
  const auto named = std::find_if(words.begin(), words.end(),
                                  [](const std::string& word) { return word != "--json"; });
  if (named == words.end()) {
    console.print_error(overview());
    return bad_input("the command is missing");
  }
  const std::string name = std::move(*named);
  words.erase(named);
  if (name == "help" || name == "--help" || name == "-h") {
    console.print(overview());
    return {};
  }
  for (const TraceCommand& command : commands()) {
    if (command.syntax.name.substr(prefix.size()) == name) return run(command, words, console);
  }
  return bad_input("'{}' is not one of show, replay and export; see `mesh trace --help`", name);
}

}  // namespace
}  // namespace mesh::cli

int main(int argc, char** argv) {
  mesh::cli::handle_signals();
  mesh::cli::Console console(STDOUT_FILENO, STDERR_FILENO);
  mesh::Result<> outcome = mesh::cli::perform({argv + 1, argv + argc}, console);
  console.flush();
  const int error = console.write_error();
  if (outcome && error != 0 && error != EPIPE) {
    outcome = mesh::failure("cannot write to stdout: {}", mesh::errno_text(error));
  }
  if (outcome) return 0;
  console.note(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}
