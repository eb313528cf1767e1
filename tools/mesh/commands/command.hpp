// What a command is, what it works with, and the commands of each topic.
#pragma once

#include <vector>

#include "client/client.hpp"
#include "input/arguments.hpp"
#include "show/console.hpp"
#include "show/interrupt.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// An error's exit code is its fault.
enum class Exit { success = 0, failed = 1, interrupted = exit_interrupted };

struct Invocation {
  const Arguments& arguments;
  Console& console;
  /// Connects when it is first asked.
  Client& client;

  bool wants_json() const { return arguments.has("json"); }

  /// Prints JSON or text, whichever was asked for, and marks a stale answer in the former.
  void show(Record record) const;
  void show(Records records, const std::vector<std::string>& columns) const;

  /// For a command that changes something: a note on stderr, and the record if JSON was asked for.
  void confirm(std::string_view note, Record record) const;

  /// "mesh `words`", with the --dir that this command was given.
  std::string command_line(std::string_view words) const;
};

struct Command {
  Syntax syntax;
  Result<Exit> (*perform)(const Invocation&) = nullptr;
};

constexpr Option json_option{"json", "", "Print JSON"};

std::vector<Command> local_fleet_commands();
std::vector<Command> member_commands();
std::vector<Command> shell_commands();
std::vector<Command> submit_commands();
std::vector<Command> job_view_commands();
std::vector<Command> result_commands();
std::vector<Command> job_control_commands();
std::vector<Command> deploy_commands();
std::vector<Command> service_use_commands();
std::vector<Command> steering_commands();

// Commands that a topic takes from a file of their own.
Command drain_command();
Command call_command();
Command forward_command();

}  // namespace mesh::cli
