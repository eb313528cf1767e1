// `top`: chooses between the live screen and one snapshot, and prints the latter.
#include "top/command.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/environment.hpp"
#include "client/fleet.hpp"
#include "show/raw_terminal.hpp"
#include "top/layout.hpp"
#include "top/live.hpp"

namespace mesh::cli::top {
namespace {

constexpr std::int64_t default_limit = 20;
constexpr std::int64_t largest_limit = 500;
constexpr std::size_t columns_of_a_file = 120;

/// By its name, since a host often lacks the locale that ssh brings from the user's terminal.
bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    std::string locale = variable(name);
    if (locale.empty()) continue;
    std::erase(locale, '-');
    for (char& one : locale) one = static_cast<char>(std::tolower(static_cast<unsigned char>(one)));
    return locale.find("utf8") != std::string::npos;
  }
  return false;
}

bool has_a_screen(const Console& console) {
  const std::string kind = variable("TERM");
  return console.out_is_terminal() && ::isatty(STDIN_FILENO) == 1 && !kind.empty() &&
         kind != "dumb";
}

/// The overview's counts of members and services give their names up to the lists.
Record record_of(Snapshot snapshot) {
  Record record = std::move(snapshot.overview);
  for (Field& field : record) {
    if (field.name == "members" || field.name == "services") field.name += "_total";
  }
  record.push_back({"members", std::move(snapshot.members)});
  record.push_back({"jobs", std::move(snapshot.jobs)});
  record.push_back({"services", std::move(snapshot.services)});
  record.push_back({"events", std::move(snapshot.events)});
  return record;
}

Result<Exit> print_once(const Invocation& call) {
  const auto given = call.arguments.number("limit", default_limit, 1, largest_limit);
  if (!given) return given.error();
  const auto limit = static_cast<std::uint64_t>(*given);
  Snapshot snapshot;
  const Wanted wanted{
      .member_limit = limit, .job_limit = limit, .services = true, .event_limit = limit};
  if (const auto read = refresh(snapshot, call.client, wanted); !read) return read.error();
  if (call.wants_json()) {
    call.console.print(to_json(record_of(std::move(snapshot))));
    return Exit::success;
  }
  const View view;
  const Canvas canvas{
      .columns = call.console.out_is_terminal() ? terminal_size().columns : columns_of_a_file,
      .utf8 = locale_is_utf8()};
  for (const Line& line : printed_layout({view, snapshot, canvas})) {
    const std::string text = text_of(line);
    call.console.print(text.substr(0, text.find_last_not_of(' ') + 1) + "\n");
  }
  return Exit::success;
}

Result<Exit> perform(const Invocation& call) {
  call.client.expect_stale();
  if (call.wants_json() || call.arguments.has("once") || !has_a_screen(call.console)) {
    return print_once(call);
  }
  if (call.arguments.has("limit")) return bad_input("--limit is for a snapshot; add --once");
  // A member that is absent from the start is an error like any other command's.
  if (const auto status = call.client.ask<msg::Status>(msg::StatusQuery{}); !status) {
    return status.error();
  }
  return watch_live(call.console, call.client.place(),
                    {.utf8 = locale_is_utf8(), .colour = variable("NO_COLOR").empty()});
}

}  // namespace
}  // namespace mesh::cli::top

namespace mesh::cli {

std::vector<Command> top_commands() {
  return {{{.name = "top",
            .summary = "Watch members, jobs, services and events",
            .options = {{"once", "", "Print one snapshot, as is done without a terminal"},
                        {"limit", "N", "A snapshot's most members, jobs and events (default: 20)"},
                        json_option},
            .examples = {"mesh top", "mesh top --once --limit 100"}},
           top::perform}};
}

}  // namespace mesh::cli
