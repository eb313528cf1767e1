// The columns of each list, and the order in which a narrow screen gives them up.
#include "top/lists.hpp"

#include <fmt/core.h>

#include "show/local_time.hpp"
#include "show/text.hpp"
#include "top/fields.hpp"
#include "top/grid.hpp"

namespace mesh::cli::top {
namespace {

constexpr double heavy_load = 0.9;

std::size_t bar_width(const Canvas& canvas) {
  if (canvas.columns < 60) return 0;
  return canvas.columns < 110 ? 8 : 16;
}

Line gauge(const Record& record, std::string_view name, std::size_t width, Style style, bool utf8) {
  const std::optional<double> share = number_in(record, name);
  if (!share) return cell(record, name, Style::faint);
  return bar(*share, width, style, utf8) +
         Line{{fmt::format("{:>{}}", shown(record, name), width == 0 ? 4 : 5)}};
}

/// "3/8": what is lent, of what there is.
Line lent_cell(const Record& member, const std::string& name) {
  if (count_in(member, name) == 0) return {};
  const std::string lent = shown(member, name + "_lent");
  return {{(lent.empty() ? "" : lent + "/") + shown(member, name)}};
}

Line work_cell(const Record& member) {
  std::vector<std::string> parts;
  for (const Record& work : records_in(member, "work"))
    parts.push_back("job " + shown(work, "job"));
  for (const std::string& service : strings_in(member, "services")) parts.push_back(service);
  if (count_in(member, "jobs") > records_in(member, "work").size()) parts.emplace_back("more");
  return {{joined(parts)}};
}

Line eta_cell(const Record& job) {
  return number_in(job, "eta_s") ? cell(job, "eta_s") : Line{{"-", Style::faint}};
}

Line place_cell(const Record& service, bool utf8) {
  const std::string target = shown(service, "target");
  if (target.empty()) return cell(service, "member");
  return cell(service, "member") + Line{{(utf8 ? " → " : " -> ") + target, Style::warning}};
}

Style style_of_event(std::string_view kind) {
  if (kind == "lost" || kind == "expired") return Style::bad;
  return kind == "elected" || kind == "put_back" ? Style::warning : Style::plain;
}

}  // namespace

Lines member_list(std::span<const Record> members, const Canvas& canvas) {
  std::vector<Row> rows;
  for (const Record& member : members) {
    const bool heavy = number_in(member, "cpu_use").value_or(0) >= heavy_load;
    rows.push_back({cell(member, "name"),
                    cell(member, "role", is_set(member, "leader") ? Style::accent : Style::plain),
                    state_cell(member),
                    gauge(member, "cpu_use", bar_width(canvas),
                          heavy ? Style::warning : Style::good, canvas.utf8),
                    lent_cell(member, "cpus"), lent_cell(member, "gpus"),
                    cell(member, "mem_free_bytes"), work_cell(member)});
  }
  return grid({{"NAME", 0, 12},
               {"ROLE", 1},
               {"STATE"},
               {"LOAD", 2},
               {"CPUS", 3, 0, true},
               {"GPUS", 5, 0, true},
               {"MEM FREE", 6, 0, true},
               {"RUNS", 4, 10}},
              rows, canvas);
}

Lines job_list(std::span<const Record> jobs, const Canvas& canvas) {
  std::vector<Row> rows;
  for (const Record& job : jobs) {
    const bool runs = string_in(job, "state") == "running";
    rows.push_back({cell(job, "id"),
                    {{label_of(job)}},
                    cell(job, "user"),
                    state_cell(job),
                    progress_of(job, bar_width(canvas), canvas.utf8),
                    {{tally_of(job)}},
                    count_cell(job, "failed", Style::bad),
                    runs ? cell(job, "rate") : Line{},
                    runs ? eta_cell(job) : Line{},
                    cell(job, "elapsed_s"),
                    runs ? Line{} : cell(job, "waiting", Style::faint)});
  }
  return grid({{"ID", 0, 0, true},
               {"NAME", 0, 12},
               {"USER", 6, 8},
               {"STATE"},
               {"PROGRESS", 1},
               {"DONE", 5, 0, true},
               {"FAILED", 4, 0, true},
               {"RATE", 3, 0, true, 6},
               {"ETA", 2, 0, true, 5},
               {"TIME", 7, 0, true, 5},
               {"WAITS", 8, 20}},
              rows, canvas);
}

Lines service_list(std::span<const Record> services, const Canvas& canvas) {
  std::vector<Row> rows;
  for (const Record& service : services) {
    const std::string gap_ms = shown(service, "gap_ms");
    const bool lost = !string_in(service, "lost_state").empty();
    rows.push_back({cell(service, "name"),
                    state_cell(service),
                    place_cell(service, canvas.utf8),
                    cell(service, "moves"),
                    {{gap_ms.empty() ? "" : gap_ms + "ms"}},
                    count_cell(service, "restarts", Style::warning),
                    cell(service, "address"),
                    lost ? cell(service, "lost_state", Style::bad) : cell(service, "why")});
  }
  return grid({{"NAME", 0, 12},
               {"STATE"},
               {"MEMBER", 1, 14},
               {"MOVES", 2, 0, true},
               {"LAST GAP", 3, 0, true},
               {"RESTARTS", 5, 0, true},
               {"ADDRESS", 6},
               {"NOTE", 4, 16}},
              rows, canvas);
}

Lines event_list(std::span<const Record> events, const Canvas& /*canvas*/) {
  Lines lines;
  for (const Record& event : events) {
    lines.push_back({{clock_of(count_in(event, "time_ms")) + "  ", Style::faint},
                     {string_in(event, "text"), style_of_event(string_in(event, "kind"))}});
  }
  return lines;
}

std::string label_of(const Record& job) {
  const std::string name = string_in(job, "name");
  return name.empty() ? string_in(job, "command") : name;
}

Line progress_of(const Record& job, std::size_t width, bool utf8) {
  const Style style = string_in(job, "state") == "running" ? Style::good : Style::faint;
  return gauge(job, "progress", width, style, utf8);
}

std::string tally_of(const Record& job) {
  const std::string items = shown(job, "items");
  return shown(job, "done") + (items.empty() ? "" : "/" + items);
}

std::string clock_of(std::uint64_t wall_ms) {
  const std::string moment = local_time(wall_ms, true);
  return moment.substr(moment.find(' ') + 1);
}

}  // namespace mesh::cli::top
