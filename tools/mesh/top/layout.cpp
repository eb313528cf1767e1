// Puts the header, the warnings and the line of keys around a page.
#include "top/layout.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "show/text.hpp"
#include "top/fields.hpp"
#include "top/lists.hpp"
#include "top/panes.hpp"
#include "top/sheets.hpp"

namespace mesh::cli::top {
namespace {

/// Several refreshes, so that one slow answer raises no alarm.
constexpr Duration stale_after = 2s;
constexpr std::size_t least_rows = 6;
constexpr std::size_t least_columns = 24;
/// With fewer, the header keeps to one line and an alarm.
constexpr std::size_t roomy_rows = 12;
constexpr std::size_t most_alarm_rows = 3;

/// As many of the parts as fit, from the first on.
Line spaced(const Lines& parts, std::size_t width, bool utf8) {
  Line line;
  for (const Line& part : parts) {
    Line longer = line + Line{{line.empty() ? " " : "  "}} + part;
    if (!line.empty() && width_of(longer, utf8) > width) break;
    line = std::move(longer);
  }
  return line;
}

Line with_corner(const Line& line, const Line& corner, const Canvas& canvas) {
  const std::size_t used = width_of(line + corner, canvas.utf8);
  if (used + 2 > canvas.columns || corner.empty()) return line;
  return line + Line{{std::string(canvas.columns - used, ' ')}} + corner;
}

Line fleet_line(const Scene& scene) {
  const Record& overview = scene.snapshot.overview;
  Lines parts{{{"mesh top", Style::bold}}};
  if (overview.empty()) return spaced(parts, scene.canvas.columns, scene.canvas.utf8);
  const std::string leader = string_in(overview, "leader");
  parts.push_back(leader.empty() ? Line{{"no leader", Style::bad}}
                                 : Line{{"leader ", Style::faint}, {leader}});
  const std::uint64_t lost = count_in(overview, "members_lost");
  parts.push_back({{"members ", Style::faint},
                   {shown(overview, "members_up") + " up"},
                   {lost == 0 ? "" : fmt::format(", {} lost", lost), Style::bad}});
  for (const auto& [name, title] : {std::pair{"cpus", "CPUs "}, {"gpus", "GPUs "}}) {
    if (count_in(overview, name) == 0) continue;
    const std::string lent = shown(overview, name + std::string{"_lent"});
    const std::string all = shown(overview, name);
    parts.push_back(
        {{title, Style::faint}, {lent.empty() ? all : fmt::format("{}/{} lent", lent, all)}});
  }
  return with_corner(spaced(parts, scene.canvas.columns, scene.canvas.utf8),
                     {{clock_of(count_in(overview, "now_ms")), Style::faint}}, scene.canvas);
}

Line jobs_line(const Record& overview) {
  Line line{{" jobs ", Style::faint}};
  if (!number_in(overview, "jobs_running")) return line + Line{{"unknown"}};
  for (const std::string_view state : job_states) {
    const std::uint64_t count = count_in(overview, fmt::format("jobs_{}", state));
    if (count == 0 && state != "running") continue;
    if (line.size() > 1) line.push_back({", "});
    line.push_back({fmt::format("{} {}", count, state == "deadline" ? "past deadline" : state),
                    state == "failed" ? Style::bad : Style::plain});
  }
  return line;
}

std::string alarm_of(const Scene& scene) {
  const Record& overview = scene.snapshot.overview;
  const std::string age = format_duration(std::chrono::floor<std::chrono::seconds>(scene.age));
  if (!scene.trouble.empty()) {
    return fmt::format("STALE{}: {}", scene.age < 1s ? "" : " for " + age, scene.trouble);
  }
  if (scene.age >= stale_after) return fmt::format("STALE for {}: waiting for an answer", age);
  if (!is_set(overview, "stale")) return {};
  return fmt::format("STALE: no leader answers; this is what {} last knew",
                     string_in(overview, "self"));
}

Lines header_of(const Scene& scene) {
  const Record& overview = scene.snapshot.overview;
  const bool roomy = scene.canvas.rows >= roomy_rows;
  Lines lines{fleet_line(scene)};
  if (roomy && !overview.empty()) lines.push_back(jobs_line(overview));
  Lines alarm = wrapped({" "}, {alarm_of(scene)}, scene.canvas);
  alarm.resize(std::min(alarm.size(), roomy ? most_alarm_rows : 1));
  for (const Line& line : alarm) lines.push_back(banded(line, Style::alarm, scene.canvas));
  const std::vector<std::string>& warnings = strings_in(overview, "warnings");
  if (roomy && !warnings.empty()) {
    const std::string count = warnings.size() == 1
                                  ? "warning"
                                  : fmt::format("{} warnings in `mesh status`", warnings.size());
    lines.push_back({{fmt::format(" {}: {}", count, warnings.front()), Style::warning}});
  }
  return lines;
}

Line keys_line(const Scene& scene, const Line& corner) {
  const View& view = scene.view;
  if (view.prompt) {
    return {{view.focus == Pane::members ? " Find members: " : " Open job: ", Style::bold},
            {*view.prompt},
            {" ", Style::chosen}};
  }
  Lines parts;
  const auto offer = [&](const char* key, const std::string& meaning) {
    parts.push_back({{key, Style::bold}, {" " + meaning, Style::faint}});
  };
  offer("q", "quit");
  if (!view.help) offer("?", "help");
  const bool on_fleet = view.page == Page::fleet && !view.help;
  if (!on_fleet || view.zoomed || !view.member_match.empty()) offer("Esc", "back");
  if (on_fleet) {
    offer("Tab", "pane");
    if (view.focus == Pane::jobs || view.focus == Pane::services) offer("Enter", "open");
  } else if (view.page != Page::service && !view.help) {
    offer("Tab", "page");
  }
  if (!view.help && (on_fleet ? view.focus == Pane::jobs : view.page != Page::service)) {
    offer("f", "failures");
    offer("r", "reasons");
  }
  if (on_fleet && !view.zoomed) offer("z", "zoom");
  if (on_fleet && (view.focus == Pane::members || view.focus == Pane::jobs)) offer("/", "find");
  return with_corner(spaced(parts, scene.canvas.columns, scene.canvas.utf8), corner, scene.canvas);
}

/// Adds the part that is in sight, and returns which part that is, unless it is all.
Line add_sheet(Lines& lines, const Scene& scene, std::size_t rows) {
  const Sheet sheet = sheet_of(scene);
  const std::size_t total = sheet.body.size();
  const std::size_t room = rows - 1;
  const std::size_t first =
      first_in_sight(scene.view.help.value_or(scene.view.first_line), room, total);
  const std::size_t end = std::min(first + room, total);
  lines.push_back(ruled(sheet.title, scene.canvas));
  for (std::size_t at = first; at < end; ++at) lines.push_back(sheet.body[at]);
  if (total <= room) return {};
  return {{fmt::format("{}-{} of {}", first + 1, end, total), Style::faint}};
}

/// Every line passes here, so nothing that steers a terminal gets out.
Lines finished(Lines lines, const Canvas& canvas) {
  for (Line& line : lines) line = fitted(line, canvas.columns, canvas.utf8);
  return lines;
}

}  // namespace

Lines layout(const Scene& scene) {
  const Canvas& canvas = scene.canvas;
  if (canvas.rows < least_rows || canvas.columns < least_columns) {
    Lines lines = wrapped(
        {}, {fmt::format("Too small: {}x{} is needed. q quits.", least_columns, least_rows)},
        canvas);
    lines.resize(canvas.rows);
    return finished(std::move(lines), canvas);
  }
  Lines lines = header_of(scene);
  const std::size_t rows = body_rows(scene);
  Line corner;
  if (scene.view.help || scene.view.page != Page::fleet) {
    corner = add_sheet(lines, scene, rows);
  } else if (scene.snapshot.overview.empty()) {
    lines.push_back({{" Reading...", Style::faint}});
  } else {
    append(lines, pane_lines(scene, rows));
  }
  lines.resize(canvas.rows - 1);
  lines.push_back(keys_line(scene, corner));
  return finished(std::move(lines), canvas);
}

Lines printed_layout(const Scene& scene) {
  Lines lines = header_of(scene);
  append(lines, whole_panes(scene));
  return finished(std::move(lines), scene.canvas);
}

std::size_t body_rows(const Scene& scene) {
  const std::size_t frame = header_of(scene).size() + 1;
  return std::max(scene.canvas.rows, frame + 2) - frame;
}

}  // namespace mesh::cli::top
