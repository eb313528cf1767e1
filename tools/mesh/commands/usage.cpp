// `usage`: what users, projects and queues have used over a period.
#include "schema/usage.hpp"

#include <algorithm>

#include "commands/policy.hpp"
#include "input/moment.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<> read_period(const Arguments& given, msg::UsageQuery& query) {
  const std::uint64_t now_ms = to_ms(std::chrono::system_clock::now().time_since_epoch());
  for (const auto& [name, field] :
       {std::pair{"since", &query.since_ms}, std::pair{"until", &query.until_ms}}) {
    if (!given.has(name)) continue;
    const auto moment = parse_moment(given.text(name), now_ms);
    if (!moment) return in_option(name, moment.error());
    *field = *moment;
  }
  if (given.has("until") && query.until_ms <= query.since_ms) {
    return bad_input("the period is empty; --until must be later than --since");
  }
  return {};
}

/// The names that lines are told apart by, in the order of their columns.
Result<Words> read_grouping(const Arguments& given) {
  const Words known{"user", "project", "queue"};
  if (!given.has("by")) return known;
  Words names;
  const std::string list = given.text("by") + ",";
  for (std::size_t at = 0; at < list.size(); at = list.find(',', at) + 1) {
    const std::string name{trimmed(std::string_view{list}.substr(at, list.find(',', at) - at))};
    if (std::count(known.begin(), known.end(), name) == 0) {
      return bad_input("--by: '{}' is not user, project or queue; give some of those, with commas",
                       name);
    }
    if (std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
  }
  return names;
}

const std::string& name_in(const msg::Account& line, const std::string& column) {
  if (column == "user") return line.user;
  return column == "project" ? line.project : line.queue;
}

Result<std::vector<msg::Account>> read_lines(Client& client, msg::UsageQuery query,
                                             const Words& grouping) {
  const auto by = [&](const char* name) {
    return std::count(grouping.begin(), grouping.end(), name) > 0;
  };
  query.by_user = by("user");
  query.by_project = by("project");
  query.by_queue = by("queue");
  std::vector<msg::Account> lines;
  for (bool more = true; more;) {
    const auto page = client.ask<msg::UsageLines>(query);
    if (!page) return page.error();
    lines.insert(lines.end(), page->lines.begin(), page->lines.end());
    more = page->more && !page->lines.empty();
    if (more) query.after = {lines.back()};
  }
  std::sort(lines.begin(), lines.end(), [&](const msg::Account& left, const msg::Account& right) {
    for (const std::string& column : grouping) {
      const int order = name_in(left, column).compare(name_in(right, column));
      if (order != 0) return order < 0;
    }
    return false;
  });
  return lines;
}

Field time_field(const std::string& name, std::uint64_t time_us) {
  Field field{name, static_cast<double>(time_us) / 1e6};
  if (time_us == 0) field.shown = "";
  return field;
}

Record record_of(const msg::Account& line, const Words& grouping) {
  Record record;
  for (const std::string& column : grouping) record.push_back({column, name_in(line, column)});
  record.push_back({"jobs", line.jobs});
  record.push_back(time_field("cpu_s", line.cpu_us));
  record.push_back(time_field("held_cpu_s", line.held_cpu_us));
  record.push_back(time_field("gpu_s", line.gpu_us));
  record.push_back(time_field("wall_s", line.wall_us));
  record.push_back({"peak_rss_bytes", line.peak_rss_bytes});
  return record;
}

std::string csv_line(const Record& record, bool for_terminal) {
  std::string line;
  for (const Field& field : record) {
    if (&field != &record.front()) line += ',';
    if (const auto* text = std::get_if<std::string>(&field.value)) {
      append_csv_cell(line, for_terminal ? printable(*text) : *text);
    } else if (const auto* seconds = std::get_if<double>(&field.value)) {
      line += fmt::format("{:.3f}", *seconds);
    } else {
      line += std::to_string(std::get<std::uint64_t>(field.value));
    }
  }
  return line + "\n";
}

Result<Exit> usage(const Invocation& call) {
  const Arguments& given = call.arguments;
  if (const Result<> one = given.at_most_one_of({"csv", "json"}); !one) return one.error();
  msg::UsageQuery query{.users = given.all("user")};
  if (const Result<> read = read_period(given, query); !read) return read.error();
  const auto grouping = read_grouping(given);
  if (!grouping) return grouping.error();
  const auto lines = read_lines(call.client, std::move(query), *grouping);
  if (!lines) return lines.error();

  Words columns;
  for (const Field& field : record_of({}, *grouping)) columns.push_back(field.name);
  Records records;
  for (const msg::Account& line : *lines) records.push_back(record_of(line, *grouping));
  if (!given.has("csv")) {
    call.show(std::move(records), columns);
    return Exit::success;
  }
  call.console.print(joined(columns, ",") + "\n");
  for (const Record& record : records) {
    call.console.print(csv_line(record, call.console.out_is_terminal()));
  }
  return Exit::success;
}

}  // namespace

Command usage_command() {
  return {{.name = "usage",
           .summary = "Sum what jobs have used, by user, project and queue",
           .options = {{"since", "TIME", "From a date such as 2026-03-01, or an age such as 7d"},
                       {"until", "TIME", "Up to a date or an age, which is left out"},
                       {"by", "LIST", "Some of user,project,queue (default: all three)"},
                       {"user", "NAME", "Only this user's jobs", '\0', true},
                       {"csv", "", "Print CSV"},
                       json_option},
           .examples = {"mesh usage --since 7d --by user",
                        "mesh usage --since 2026-03-01 --until 2026-04-01 --by project --csv"}},
          usage};
}

}  // namespace mesh::cli
