// The whole screen, as a function of the records, the view and the size.
#pragma once

#include "top/view.hpp"

namespace mesh::cli::top {

/// A line for each row, legible and no wider than the canvas.
Lines layout(const Scene& scene);

/// For printing once: as many lines as it takes, with no cursor and no keys.
Lines printed_layout(const Scene& scene);

/// The rows between the header and the line of keys.
std::size_t body_rows(const Scene& scene);

}  // namespace mesh::cli::top
