// Moves the cursors, and opens and closes pages.
#include "top/steering.hpp"

#include <algorithm>
#include <charconv>

#include "top/fields.hpp"
#include "top/layout.hpp"
#include "top/panes.hpp"
#include "top/sheets.hpp"

namespace mesh::cli::top {
namespace {

constexpr std::size_t longest_match = 64;
/// So that any number that is typed fits a job's id.
constexpr std::size_t longest_id = 18;
/// The most of a list that one reading gives.
constexpr std::size_t largest_page = 500;

Key meaning_of(Key key) {
  constexpr std::array<std::pair<char, Key>, 6> aliases{{{'k', Key::up},
                                                         {'j', Key::down},
                                                         {'b', Key::page_up},
                                                         {' ', Key::page_down},
                                                         {'g', Key::home},
                                                         {'G', Key::end}}};
  for (const auto& [typed, meant] : aliases) {
    if (key == letter(typed)) return meant;
  }
  if (key == Key::right) return Key::tab;
  return key == Key::left ? Key::back_tab : key;
}

/// Where the key takes a position that runs from 0 to `last`.
std::size_t moved(std::size_t at, Key key, std::size_t page, std::size_t last) {
  at = std::min(at, last);
  const std::size_t step = key == Key::up || key == Key::down ? 1 : page;
  if (key == Key::up || key == Key::page_up) return at - std::min(at, step);
  if (key == Key::down || key == Key::page_down) return std::min(at + step, last);
  if (key == Key::home) return 0;
  return key == Key::end ? last : at;
}

std::size_t scrolled(std::size_t first, Key key, std::size_t room, std::size_t total) {
  return moved(first, key, room, first_in_sight(total, room, total));
}

void move_among_jobs(View& view, const Scene& scene, Key key, std::size_t room) {
  const std::span<const Record> ahead = jobs_ahead(scene);
  std::vector<JobRank>& passed = view.passed_jobs;
  const std::size_t top = passed.size();
  const std::size_t from = top + job_row_of(scene, room);
  const std::size_t last = std::max<std::size_t>(top + ahead.size(), 1) - 1;
  const std::size_t to = moved(from, key == Key::end ? Key::page_down : key, room, last);
  if (to == from && key != Key::home) return;
  if (to < top) passed.resize(to);
  while (passed.size() + room <= to) passed.push_back(rank_of(ahead[passed.size() - top]));
  view.job_row = to - passed.size();
  // At the very top, the cursor stays on whichever job is first.
  view.chosen_job = to < top || to == 0 ? 0 : count_in(ahead[to - top], "id");
}

void move_in_pane(View& view, const Scene& scene, Key key, std::size_t room) {
  const std::size_t total = total_of(view.focus, scene.snapshot);
  if (view.focus == Pane::jobs) {
    move_among_jobs(view, scene, key, room);
  } else if (view.focus == Pane::members) {
    view.first_member = scrolled(view.first_member, key, room, total);
  } else if (view.focus == Pane::events) {
    view.first_event = scrolled(view.first_event, key, room, std::min(total, largest_page));
  } else if (total > 0) {
    const std::size_t chosen = moved(view.chosen_service, key, room, total - 1);
    view.chosen_service = chosen;
    view.first_service =
        std::clamp(view.first_service, chosen - std::min(chosen, room - 1), chosen);
  }
}

void open(View& view, Page page) {
  view.page = page;
  view.first_line = 0;
}

void open_chosen(View& view, const Scene& scene, Key key, std::size_t room) {
  const Records& services = scene.snapshot.services;
  if (view.focus == Pane::jobs) {
    const std::span<const Record> ahead = jobs_ahead(scene);
    if (ahead.empty()) return;
    view.job = count_in(ahead[job_row_of(scene, room)], "id");
    const Page other = key == letter('f') ? Page::failures : Page::reasons;
    open(view, key == Key::enter ? Page::job : other);
  } else if (view.focus == Pane::services) {
    if (services.empty() || key == letter('f')) return;
    view.service = string_in(services[std::min(view.chosen_service, services.size() - 1)], "name");
    open(view, Page::service);
  } else if (key == Key::enter) {
    view.zoomed = !view.zoomed;
  }
}

void on_fleet_key(View& view, const Scene& scene, Key key) {
  const std::size_t room = room_of(view.focus, scene, body_rows(scene));
  const auto focus = static_cast<std::size_t>(view.focus);
  if (key == Key::tab || key == Key::back_tab) {
    view.focus = panes.at((focus + (key == Key::tab ? 1 : panes.size() - 1)) % panes.size());
  } else if (key >= letter('1') && key <= letter('4')) {
    view.focus = panes.at(static_cast<std::size_t>(key) - '1');
  } else if (key == letter('z')) {
    view.zoomed = !view.zoomed;
  } else if (key == letter('/')) {
    view.prompt.emplace();
  } else if (key == Key::escape) {
    if (view.member_match.empty()) view.zoomed = false;
    view.member_match.clear();
  } else if (key == Key::enter || key == letter('f') || key == letter('r')) {
    open_chosen(view, scene, key, room);
  } else {
    move_in_pane(view, scene, key, room);
  }
}

void on_sheet_key(View& view, const Scene& scene, Key key) {
  std::size_t& first = view.help ? *view.help : view.first_line;
  first = scrolled(first, key, body_rows(scene) - 1, sheet_of(scene).body.size());
  const bool back = key == Key::escape || key == Key::erase;
  if (view.help) {
    if (back || key == Key::enter || key == letter('?')) view.help.reset();
    return;
  }
  if (back) view.page = Page::fleet;
  if (back || view.page == Page::service) return;
  constexpr std::array tabs{Page::job, Page::failures, Page::reasons};
  const auto at =
      static_cast<std::size_t>(std::find(tabs.begin(), tabs.end(), view.page) - tabs.begin());
  if (key == Key::tab) open(view, tabs.at((at + 1) % tabs.size()));
  if (key == Key::back_tab) open(view, tabs.at((at + tabs.size() - 1) % tabs.size()));
  if (key == Key::enter) open(view, Page::job);
  if (key == letter('f')) open(view, Page::failures);
  if (key == letter('r')) open(view, Page::reasons);
}

void on_prompt_key(View& view, std::string typed, Key key) {
  const bool for_members = view.focus == Pane::members;
  view.prompt.reset();
  if (key == Key::escape) return;
  if (key != Key::enter) {
    const bool fits = for_members
                          ? key >= letter(' ') && key <= letter('~') && typed.size() < longest_match
                          : key >= letter('0') && key <= letter('9') && typed.size() < longest_id;
    if (fits) typed += static_cast<char>(key);
    if (key == Key::erase && !typed.empty()) typed.pop_back();
    view.prompt = std::move(typed);
  } else if (for_members) {
    view.member_match = std::move(typed);
    view.first_member = 0;
  } else {
    view.job = 0;
    std::from_chars(typed.data(), typed.data() + typed.size(), view.job);
    if (view.job != 0) open(view, Page::job);
  }
}

}  // namespace

View after_key(const Scene& scene, Key key) {
  View view = scene.view;
  if (view.prompt) {
    on_prompt_key(view, *view.prompt, key);
  } else if (!view.help && (key == letter('?') || key == letter('h'))) {
    view.help = 0;
  } else if (view.help || view.page != Page::fleet) {
    on_sheet_key(view, scene, meaning_of(key));
  } else {
    on_fleet_key(view, scene, meaning_of(key));
  }
  return view;
}

Wanted wanted_for(const Scene& scene) {
  const View& view = scene.view;
  if (view.page == Page::service) return {.service = view.service};
  if (view.page != Page::fleet) {
    return {.job = view.job, .failure_limit = view.page == Page::failures ? failures_shown : 0};
  }
  const std::size_t rows = body_rows(scene);
  // Before the first answer, nothing says how the rows will be shared.
  const auto room = [&](Pane pane) {
    return std::min(scene.snapshot.overview.empty() ? rows : room_of(pane, scene, rows),
                    largest_page / 3);
  };
  const std::size_t members = room(Pane::members);
  const std::size_t first_member =
      first_in_sight(view.first_member, members, scene.snapshot.member_total);
  const std::size_t jobs = room(Pane::jobs);
  const std::vector<JobRank>& passed = view.passed_jobs;
  const std::size_t behind = std::min(passed.size(), jobs);
  const std::size_t events = room(Pane::events);
  return {.member_offset = first_member - std::min(first_member, members),
          .member_limit = 3 * members,
          .member_match = view.member_match,
          .jobs_below = behind == 0 ? above_all_jobs : passed[passed.size() - behind] + 1,
          .job_limit = behind + 2 * jobs,
          .services = room(Pane::services) != 0,
          .event_limit = events == 0 ? 0 : std::min(view.first_event + 2 * events, largest_page)};
}

}  // namespace mesh::cli::top
