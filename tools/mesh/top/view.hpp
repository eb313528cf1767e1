// Where the user is looking, and the scene that every part of the layout is a function of.
#pragma once

#include <array>

#include "base/time.hpp"
#include "top/line.hpp"
#include "top/snapshot.hpp"

namespace mesh::cli::top {

enum class Pane : std::uint8_t { members, jobs, services, events };
inline constexpr std::array panes{Pane::members, Pane::jobs, Pane::services, Pane::events};

enum class Page : std::uint8_t { fleet, job, failures, reasons, service };

struct View {
  Page page = Page::fleet;
  Pane focus = Pane::jobs;
  /// The pane in focus has the whole screen.
  bool zoomed = false;

  std::size_t first_member = 0;
  std::string member_match;
  /// The jobs that have scrolled off the top. They are the way back, since pages only lead down.
  std::vector<JobRank> passed_jobs;
  /// The cursor follows this job while it is in sight, and otherwise keeps its row.
  std::uint64_t chosen_job = 0;
  std::size_t job_row = 0;
  std::size_t first_service = 0;
  std::size_t chosen_service = 0;
  std::size_t first_event = 0;

  /// What the other pages are of, and how far down they are.
  std::uint64_t job = 0;
  std::string service;
  std::size_t first_line = 0;

  /// The help covers any page, and this is how far down it is.
  std::optional<std::size_t> help;
  /// What has been typed after a slash.
  std::optional<std::string> prompt;
};

struct Scene {
  const View& view;
  const Snapshot& snapshot;
  Canvas canvas;
  /// Since the last refresh that read everything, and why the latest did not.
  Duration age{};
  std::string trouble;
};

}  // namespace mesh::cli::top
