// Finds the command that was named, runs it, and reports how it ended.
#include "commands/catalog.hpp"

#include "input/env_files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include "commands/adding.hpp"
#include "commands/clients.hpp"
#include "commands/command.hpp"
#include "commands/completion.hpp"
#include "commands/events.hpp"
#include "commands/own_programs.hpp"
#include "commands/policy.hpp"
#include "commands/upkeep.hpp"
#include "commands/web.hpp"
#include "show/text.hpp"
#include "top/command.hpp"

namespace mesh::cli {
namespace {

constexpr Option dir_option{"dir", "DIR", "The member's state folder (default: $MESH_DIR)", '\0',
                            true};

constexpr std::array topics{submit_commands,      job_view_commands, result_commands,
                            job_control_commands, open_job_commands, deploy_commands,
                            service_use_commands, steering_commands, local_fleet_commands,
                            member_commands,      top_commands,      event_commands,
                            client_commands,      policy_commands,   web_commands,
                            shell_commands,       upkeep_commands};

std::string overview() {
  std::string text =
      "Run jobs and services on a fleet of machines.\n\nUsage: mesh [--dir DIR] COMMAND ...\n\n";
  for (const auto topic : topics) {
    for (const Command& command : topic()) {
      text += fmt::format("  {:<12}{}\n", command.syntax.name, command.syntax.summary);
    }
  }
  text += fmt::format("  {:<12}{}\n", "trace", trace_summary);
  text += fmt::format("  {:<12}{}\n", "selftest", selftest_summary);
  return text +
         "\n`mesh COMMAND --help` lists a command's options.\n\n"
         "Example:\n  mesh run --each-line files.txt -- gzip -k {}\n";
}

Result<Command> find_command(const std::string& name) {
  for (const auto topic : topics) {
    for (Command& command : topic()) {
      if (command.syntax.name == name) return std::move(command);
    }
  }
  return bad_input("'{}' is not a command; `mesh --help` lists them", name);
}

/// Removes and returns the first word that is not one of the options allowed before it.
std::string take_command_word(Words& words) {
  std::size_t at = 0;
  while (at < words.size()) {
    if (words[at] == "--dir") {
      at += 2;
    } else if (words[at].starts_with("--dir=") || words[at] == "--json") {
      ++at;
    } else {
      std::string word = std::move(words[at]);
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
      return word;
    }
  }
  return {};
}

Result<Exit> perform(Words words, Console& console, const Surroundings& surroundings) {
  std::string name = take_command_word(words);
  if (name == "help" && !words.empty()) {
    name = take_command_word(words);
    words = {"--help"};
  }
  if (name.empty()) {
    console.print_error(overview());
    return bad_input("the command is missing");
  }
  if (name == "help" || name == "--help" || name == "-h" || name == "--version") {
    console.print(name == "--version" ? "mesh " MESH_VERSION "\n" : overview());
    return Exit::success;
  }
  if (name == "trace" || name == "selftest") return become_program(name, std::move(words));
  if (name == names_command_word) {
    const Result<> printed = print_names(words, console, surroundings.installation);
    if (!printed) return printed.error();
    return Exit::success;
  }
  auto command = find_command(name);
  if (!command) return command.error();
  command->syntax.options.push_back(dir_option);
  auto arguments = parse_arguments(command->syntax, words);
  if (!arguments) return arguments.error();
  if (!arguments->help.empty()) {
    console.print(arguments->help);
    return Exit::success;
  }
  if (arguments->has("dir") && arguments->text("dir").empty()) {
    return bad_input("--dir is empty; name a folder or leave it out");
  }
  if (const auto read = read_env_files(*arguments); !read) return read.error();
  auto place = find_place(arguments->text("dir"), surroundings.installation);
  if (!place) return place.error();
  Client client(std::move(*place), console, surroundings.client);
  return command->perform({*arguments, console, client});
}

}  // namespace

void Invocation::show(Record record) const {
  record.push_back({"stale", client.stale(), ""});
  console.print(wants_json() ? to_json(record) : to_sheet(record));
}

void Invocation::show(Records records, const std::vector<std::string>& columns) const {
  for (Record& record : records) record.push_back({"stale", client.stale()});
  console.print(wants_json() ? to_json(records) : to_table(records, columns));
}

void Invocation::confirm(std::string_view note, Record record) const {
  console.note(note);
  if (wants_json()) show(std::move(record));
}

std::string Invocation::command_line(std::string_view words) const {
  const std::string dir = arguments.has("dir") ? " --dir " + shell_word(arguments.text("dir")) : "";
  return fmt::format("mesh {}{}", words, dir);
}

int run_mesh(Words words, Console& console, const Surroundings& surroundings) {
  Result<Exit> outcome = perform(std::move(words), console, surroundings);
  console.set_progress({});
  console.flush();
  // A reader that has gone, as `head` does, has all that it wanted.
  const int error = console.write_error();
  if (outcome && error != 0 && error != EPIPE && error != EINTR) {
    outcome = failure("cannot write to stdout: {}", errno_text(error));
  }
  if (!outcome) console.note(outcome.error().message);
  console.release_messages();
  return outcome ? static_cast<int>(*outcome) : static_cast<int>(outcome.error().fault);
}

}  // namespace mesh::cli
