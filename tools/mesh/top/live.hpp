// `mesh top` on a terminal, until the user leaves.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli::top {

struct Abilities {
  bool utf8 = false;
  bool colour = false;
};

/// Stdin and stdout must be a terminal.
Exit watch_live(Console& console, const Place& place, Abilities abilities);

}  // namespace mesh::cli::top
