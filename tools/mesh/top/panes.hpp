// The fleet's page: members, jobs, services and events.
#pragma once

#include <span>

#include "top/view.hpp"

namespace mesh::cli::top {

/// How many entries the pane has in all.
std::size_t total_of(Pane pane, const Snapshot& snapshot);

/// How many it has room for, when the panes share `rows`. 0 for one that is out of sight.
std::size_t room_of(Pane pane, const Scene& scene, std::size_t rows);

/// The jobs that have been read, from the pane's first row on.
std::span<const Record> jobs_ahead(const Scene& scene);

/// The cursor's row in a pane of jobs that has this room.
std::size_t job_row_of(const Scene& scene, std::size_t room);

/// The first entry in sight, for a pane that has this room and would like to start at `first`.
std::size_t first_in_sight(std::size_t first, std::size_t room, std::size_t total);

Lines pane_lines(const Scene& scene, std::size_t rows);

/// Each pane with all that was read, and no cursor.
Lines whole_panes(const Scene& scene);

}  // namespace mesh::cli::top
