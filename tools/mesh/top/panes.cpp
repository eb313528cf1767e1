// Shares the rows among the panes, and puts a title and a cursor on each.
#include "top/panes.hpp"

#include <algorithm>

#include "top/fields.hpp"
#include "top/lists.hpp"

namespace mesh::cli::top {
namespace {

constexpr std::array<std::string_view, 4> titles{"Members", "Jobs", "Services", "Events"};
/// How many rows each takes in a round of sharing.
constexpr std::array<std::size_t, 4> appetites{2, 3, 1, 1};
/// With fewer rows than this, only the pane in focus is shown.
constexpr std::size_t rows_for_all = 13;

std::size_t index_of(Pane pane) {
  return static_cast<std::size_t>(pane);
}

/// Its title, and the headings of its columns.
std::size_t overhead_of(Pane pane, const Snapshot& snapshot) {
  return pane == Pane::events || total_of(pane, snapshot) == 0 ? 1 : 2;
}

bool is_alone(const Scene& scene, std::size_t rows) {
  return scene.view.zoomed || rows < rows_for_all;
}

struct Window {
  std::span<const Record> entries;
  std::size_t first = 0;
  std::optional<std::size_t> cursor;
};

std::span<const Record> part_of(std::span<const Record> all, std::size_t first, std::size_t count) {
  all = all.subspan(std::min(first, all.size()));
  return all.first(std::min(count, all.size()));
}

Window window_of(Pane pane, const Scene& scene, std::size_t room) {
  const View& view = scene.view;
  const Snapshot& snapshot = scene.snapshot;
  const std::size_t total = total_of(pane, snapshot);
  if (pane == Pane::jobs) {
    return {part_of(jobs_ahead(scene), 0, room), view.passed_jobs.size(), job_row_of(scene, room)};
  }
  if (pane == Pane::members) {
    // Until the page that was scrolled to is read, the nearest rows stand in for it.
    const std::size_t wished = first_in_sight(view.first_member, room, total);
    const std::size_t skipped = first_in_sight(wished - std::min(wished, snapshot.member_offset),
                                               room, snapshot.members.size());
    return {part_of(snapshot.members, skipped, room), snapshot.member_offset + skipped};
  }
  if (pane == Pane::events) {
    const std::size_t first = first_in_sight(view.first_event, room, snapshot.events.size());
    return {part_of(snapshot.events, first, room), first};
  }
  if (total == 0 || room == 0) return {};
  const std::size_t chosen = std::min(view.chosen_service, total - 1);
  const std::size_t first = std::clamp(first_in_sight(view.first_service, room, total),
                                       chosen - std::min(chosen, room - 1), chosen);
  return {part_of(snapshot.services, first, room), first, chosen - first};
}

Line title_of(Pane pane, const Scene& scene, const Window& window, bool in_focus) {
  const std::size_t total = total_of(pane, scene.snapshot);
  const std::size_t count = window.entries.size();
  std::string extent = total == 0 ? "none" : std::to_string(total);
  if (count > 0 && count < total) {
    extent = fmt::format("{}-{} of {}", window.first + 1, window.first + count, total);
  }
  if (pane == Pane::members && !scene.view.member_match.empty()) {
    extent += fmt::format(" matching '{}'", scene.view.member_match);
  }
  const std::string title{titles.at(index_of(pane))};
  return ruled(
      {in_focus ? Span{"[" + title + "]", Style::accent} : Span{" " + title + " ", Style::bold},
       {" " + extent, Style::faint}},
      scene.canvas);
}

Lines lines_of(Pane pane, const Scene& scene, const Window& window, bool in_focus) {
  Lines lines{title_of(pane, scene, window, in_focus)};
  if (window.entries.empty()) return lines;
  Canvas inner = scene.canvas;
  inner.columns -= std::min<std::size_t>(inner.columns, 1);
  constexpr std::array lists{member_list, job_list, service_list, event_list};
  const Lines list = lists.at(index_of(pane))(window.entries, inner);
  for (std::size_t at = 0; at < list.size(); ++at) {
    const bool chosen = in_focus && window.cursor && *window.cursor + 1 == at;
    const Line line = Line{{chosen ? ">" : " "}} + list[at];
    lines.push_back(chosen ? banded(line, Style::chosen, scene.canvas) : line);
  }
  return lines;
}

}  // namespace

std::size_t total_of(Pane pane, const Snapshot& snapshot) {
  if (pane == Pane::members) return snapshot.member_total;
  if (pane == Pane::services) return snapshot.services.size();
  if (pane == Pane::events) return snapshot.event_total;
  std::size_t jobs = 0;
  for (const std::string_view state : job_states) {
    jobs += count_in(snapshot.overview, fmt::format("jobs_{}", state));
  }
  return std::max(jobs, snapshot.jobs.size());
}

std::size_t room_of(Pane pane, const Scene& scene, std::size_t rows) {
  if (is_alone(scene, rows)) {
    const std::size_t overhead = overhead_of(pane, scene.snapshot);
    return pane == scene.view.focus ? std::max(rows, overhead + 1) - overhead : 0;
  }
  std::array<std::size_t, 4> rooms{};
  std::array<std::size_t, 4> totals{};
  for (const Pane one : panes) {
    const std::size_t at = index_of(one);
    totals.at(at) = total_of(one, scene.snapshot);
    rooms.at(at) = std::min<std::size_t>(totals.at(at), 1);
    rows -= overhead_of(one, scene.snapshot) + rooms.at(at);
  }
  for (std::size_t before = 0; before != rows;) {
    before = rows;
    for (std::size_t at = 0; at < rooms.size(); ++at) {
      const std::size_t more = std::min({appetites.at(at), totals.at(at) - rooms.at(at), rows});
      rooms.at(at) += more;
      rows -= more;
    }
  }
  // One that is empty is still in sight, and must be read.
  return std::max<std::size_t>(rooms.at(index_of(pane)), 1);
}

std::span<const Record> jobs_ahead(const Scene& scene) {
  const std::vector<JobRank>& passed = scene.view.passed_jobs;
  const Records& jobs = scene.snapshot.jobs;
  return {std::find_if(
              jobs.begin(), jobs.end(),
              [&](const Record& job) { return passed.empty() || rank_of(job) < passed.back(); }),
          jobs.end()};
}

std::size_t job_row_of(const Scene& scene, std::size_t room) {
  const std::span<const Record> jobs = part_of(jobs_ahead(scene), 0, room);
  for (std::size_t row = 0; row < jobs.size(); ++row) {
    if (count_in(jobs[row], "id") == scene.view.chosen_job) return row;
  }
  return first_in_sight(scene.view.job_row, 1, jobs.size());
}

std::size_t first_in_sight(std::size_t first, std::size_t room, std::size_t total) {
  return std::min(first, total - std::min(total, room));
}

Lines pane_lines(const Scene& scene, std::size_t rows) {
  std::vector<Lines> parts;
  std::size_t used = 0;
  for (const Pane pane : panes) {
    const std::size_t room = room_of(pane, scene, rows);
    if (room == 0) continue;
    parts.push_back(lines_of(pane, scene, window_of(pane, scene, room), pane == scene.view.focus));
    used += parts.back().size();
  }
  const bool airy = used + parts.size() <= rows;
  Lines lines;
  for (const Lines& part : parts) {
    if (airy && parts.size() > 1) lines.emplace_back();
    append(lines, part);
  }
  return lines;
}

Lines whole_panes(const Scene& scene) {
  const Snapshot& snapshot = scene.snapshot;
  const std::array all{&snapshot.members, &snapshot.jobs, &snapshot.services, &snapshot.events};
  Lines lines;
  for (const Pane pane : panes) {
    lines.emplace_back();
    append(lines, lines_of(pane, scene, {*all.at(index_of(pane))}, false));
  }
  return lines;
}

}  // namespace mesh::cli::top
