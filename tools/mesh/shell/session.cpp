// The table of the shell's commands, and the reading and completing of a line by it.
#include "shell/session.hpp"

#include <algorithm>
#include <array>

#include "shell/line_editor.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// Somebody has pressed Tab, and waits.
constexpr Duration completion_patience = 1s;

struct ShellCommand {
  std::string_view name;
  /// Empty if it takes none.
  std::string_view operand;
  /// As the help shows them. One that a capital follows takes a value.
  std::string_view options;
  std::string_view summary;
  Result<Exit> (*perform)(const ShellCall&);

  std::string usage() const {
    return joined(words_of(fmt::format("{} {} {}", name, operand, options)), " ");
  }
  bool has_flag(const std::string& word) const { return lists("[" + word + "]"); }
  bool has_option(const std::string& word) const { return lists("[" + word + " "); }
  bool lists(const std::string& text) const { return options.find(text) != std::string_view::npos; }
};

Result<Exit> set_tracing(const ShellCall& call) {
  const std::string& word = call.arguments.operands.front();
  if (word != "on" && word != "off") return bad_input("trace takes on or off, not '{}'", word);
  const auto trace = call.session.ask<msg::ShellTracing>(msg::ShellTrace{.on = word == "on"});
  if (!trace) return trace.error();
  call.session.console().print(
      fmt::format("tracing is {}; the trace is in {}\n", word, printable(trace->folder)));
  return Exit::success;
}

Result<Exit> connect_to(const ShellCall& call) {
  const auto made = call.session.connect(call.arguments.operands.front());
  if (!made) return made.error();
  return Exit::success;
}

Result<Exit> leave(const ShellCall& call) {
  call.session.end();
  return Exit::success;
}

Result<Exit> show_help(const ShellCall& call);

constexpr std::array<ShellCommand, 11> commands{{
    {"tree", "", "[--json]", "The supervision tree", show_tree},
    {"actors", "", "[--json]", "Each actor's mailbox, steps and busy time", show_actors},
    {"inspect", "ACTOR", "", "An actor's state", show_state},
    {"tail", "ACTOR", "[--count N] [--for D] [--json]", "An actor's messages, until Ctrl-C",
     tail_actor},
    {"links", "", "[--json]", "Connections to other members", show_links},
    {"raft", "", "[--json]", "The log, the seats and a leader's followers", show_raft},
    {"leases", "", "[--json]", "What a leader has lent, or a member holds", show_leases},
    {"trace", "on|off", "", "Start or stop recording a trace", set_tracing},
    {"connect", "MEMBER", "", "Go to another member", connect_to},
    {"help", "", "", "This list", show_help},
    {"exit", "", "", "Leave, as Ctrl-D does", leave},
}};

Result<Exit> show_help(const ShellCall& call) {
  for (const ShellCommand& command : commands) {
    const std::string usage = command.usage();
    constexpr std::size_t width = 18;
    const std::string gap = usage.size() < width ? "" : "\n" + std::string(width, ' ');
    call.session.console().print(fmt::format("{:<{}}{}{}\n", usage, width, gap, command.summary));
  }
  return Exit::success;
}

const ShellCommand* find_command(const std::string& name) {
  const auto* found = std::find_if(commands.begin(), commands.end(),
                                   [&](const ShellCommand& one) { return one.name == name; });
  return found == commands.end() ? nullptr : found;
}

Result<Arguments> read_arguments(const ShellCommand& command, const Words& words) {
  const auto refuse = [&](const std::string& cause) {
    return bad_input("{}; write `{}`", cause, command.usage());
  };
  Arguments arguments;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    if (!word->starts_with('-')) {
      arguments.operands.push_back(*word);
    } else if (command.has_flag(*word)) {
      arguments.options[name.substr(2)];
    } else if (!command.has_option(name)) {
      return refuse("there is no option " + *word);
    } else if (equals != std::string::npos) {
      arguments.options[name.substr(2)] = {word->substr(equals + 1)};
    } else if (++word != words.end()) {
      arguments.options[name.substr(2)] = {*word};
    } else {
      return refuse(name + " needs a value");
    }
  }
  const std::size_t wanted = command.operand.empty() ? 0 : 1;
  if (arguments.operands.size() < wanted)
    return refuse(fmt::format("{} is missing", command.operand));
  if (arguments.operands.size() > wanted) {
    return refuse(fmt::format("'{}' is one word too many", arguments.operands[wanted]));
  }
  return arguments;
}

Words actor_names(Session& session) {
  Words names;
  const auto found = session.ask<msg::ShellActors>(msg::ShellActorsQuery{}, completion_patience);
  if (!found) return names;
  for (const msg::ShellActor& actor : found->actors) names.push_back(actor.name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

Result<> Session::learn_members(std::optional<Duration> patience) {
  auto members = client_.ask<msg::ShellMembers>(msg::ShellMembersQuery{}, {.patience = patience});
  if (!members) return members.error();
  known_ = std::move(*members);
  return {};
}

Result<> Session::connect(const std::string& name) {
  const auto learned = learn_members();
  // A member whose roster is stuck is just the one that somebody wants to look into.
  if (!learned && (!name.empty() || !client_.connected())) return learned.error();
  if (name.empty()) {
    member_ = known_.self;
    return {};
  }
  const auto found = std::find_if(known_.members.begin(), known_.members.end(),
                                  [&](const msg::ShellMember& one) { return one.name == name; });
  if (found == known_.members.end()) {
    return bad_input("no member is named '{}'; the members are {}", name,
                     shortened(joined(member_names()), 400));
  }
  const auto reached =
      client_.ask<msg::ShellActors>(msg::ShellActorsQuery{}, {.member = found->id});
  if (!reached) return reached.error();
  member_ = found->id;
  return {};
}

Words Session::member_names() const {
  Words names;
  for (const msg::ShellMember& one : known_.members) names.push_back(one.name);
  return names;
}

std::string Session::name_of(MemberId id) const {
  if (id == MemberId::none) return {};
  for (const msg::ShellMember& one : known_.members) {
    if (one.id == id) return one.name;
  }
  return fmt::format("#{}", raw(id));
}

Result<Exit> perform_line(Session& session, std::string_view line) {
  const Words words = words_of(line);
  if (words.empty() || words.front().starts_with('#')) return Exit::success;
  const ShellCommand* command = find_command(words.front());
  if (command == nullptr) {
    return bad_input("'{}' is not a command of the shell; `help` lists them",
                     shortened(words.front(), 60));
  }
  auto arguments = read_arguments(*command, words);
  if (!arguments) return arguments.error();
  return command->perform({session, std::move(*arguments)});
}

Words completions(Session& session, const Words& before) {
  Words choices;
  if (before.empty()) {
    for (const ShellCommand& command : commands) choices.emplace_back(command.name);
    return choices;
  }
  const ShellCommand* command = find_command(before.front());
  if (command == nullptr || command->has_option(before.back())) return {};
  if (before.size() > 1 || command->operand.empty()) {
    for (const char* option : {"--count", "--for", "--json"}) {
      if (command->has_flag(option) || command->has_option(option)) choices.emplace_back(option);
    }
    return choices;
  }
  if (command->operand == "on|off") return {"on", "off"};
  // Asking a member that has gone would hold the keyboard while the client waits for its return.
  if (!session.client().connected()) return {};
  if (command->operand == "ACTOR") return actor_names(session);
  return session.learn_members(completion_patience) ? session.member_names() : Words{};
}

}  // namespace mesh::cli
