// What a key does to the view, and what a view needs to have read.
#pragma once

#include "top/keys.hpp"
#include "top/view.hpp"

namespace mesh::cli::top {

View after_key(const Scene& scene, Key key);

/// The rows in sight, and a page on either side so that scrolling need not wait.
Wanted wanted_for(const Scene& scene);

}  // namespace mesh::cli::top
