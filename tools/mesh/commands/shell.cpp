// `mesh shell`: takes lines from -c, from a pipe or from a terminal.
#include <unistd.h>

#include <cstdio>

#include "commands/command.hpp"
#include "shell/line_editor.hpp"
#include "shell/session.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t max_line_bytes = 4096;

/// Ctrl-C ends the command, and not the process.
Result<Exit> perform(Session& session, std::string_view line) {
  const InterruptCatcher catcher;
  session.client().set_interruptible(true);
  Result<Exit> outcome = perform_line(session, line);
  session.client().set_interruptible(false);
  session.console().flush();
  if (interrupted()) return Exit::interrupted;
  return outcome;
}

bool goes_on(const Session& session, const Result<Exit>& outcome) {
  return outcome && *outcome == Exit::success && !session.ended() &&
         session.console().write_error() == 0;
}

/// Nothing at the end of the input.
Result<std::optional<std::string>> read_plain_line() {
  std::string line;
  for (int letter = std::getchar(); letter != EOF; letter = std::getchar()) {
    if (letter == '\n') return std::optional{line};
    if (line.size() == max_line_bytes) {
      return bad_input("a line of input is over the limit of {} bytes", max_line_bytes);
    }
    line += static_cast<char>(letter);
  }
  if (std::ferror(stdin) != 0) return system_failure("cannot read commands from stdin");
  return line.empty() ? std::optional<std::string>{} : std::optional{line};
}

Result<Exit> perform_all(Session& session, const Words& lines) {
  for (const std::string& line : lines) {
    if (auto outcome = perform(session, line); !goes_on(session, outcome)) return outcome;
  }
  return Exit::success;
}

Result<Exit> perform_input(Session& session) {
  while (true) {
    const auto next = read_plain_line();
    if (!next) return next.error();
    const std::optional<std::string>& line = *next;
    if (!line) return Exit::success;
    if (auto outcome = perform(session, *line); !goes_on(session, outcome)) return outcome;
  }
}

Result<Exit> converse(Session& session) {
  Console& console = session.console();
  auto editor = LineEditor::open(session.client().place().folder.root + "/shell_history",
                                 [&](const Words& before) { return completions(session, before); });
  if (!editor) console.warn(editor.error().message + ", so there is no history or completion");
  while (!session.ended() && console.write_error() == 0) {
    const std::string prompt = printable(session.name_of(session.member())) + "> ";
    if (!editor) console.print_error(prompt);
    const Result<std::optional<std::string>> next =
        editor ? Result<std::optional<std::string>>{(*editor)->read(prompt)} : read_plain_line();
    if (!next) return next.error();
    const std::optional<std::string>& line = *next;
    if (!line) break;
    const Result<Exit> outcome = perform(session, *line);
    if (!outcome) console.note(outcome.error().message);
    if (outcome && *outcome == Exit::interrupted) console.print_error("\n");
  }
  return Exit::success;
}

Result<Exit> shell(const Invocation& call) {
  const Words& operands = call.arguments.operands;
  if (!operands.empty() && operands.front().empty()) {
    return bad_input("MEMBER is empty; name a member or leave it out");
  }
  Session session(call);
  const auto connected = session.connect(operands.empty() ? "" : operands.front());
  if (!connected) return connected.error();
  if (call.arguments.has("command")) return perform_all(session, call.arguments.all("command"));
  const bool interactive = ::isatty(STDIN_FILENO) == 1 && call.console.out_is_terminal();
  return interactive ? converse(session) : perform_input(session);
}

}  // namespace

std::vector<Command> shell_commands() {
  return {{{.name = "shell",
            .summary = "Look into the actors of a running member",
            .operands = Operands::one,
            .operand_name = "[MEMBER]",
            .options = {{"command", "COMMAND",
                         "Run this, such as `help`, and exit; may be repeated", 'c', true},
                        json_option},
            .examples = {"mesh shell m2", "mesh shell -c raft -c 'tail replica --for 2s'"}},
           shell}};
}

}  // namespace mesh::cli
