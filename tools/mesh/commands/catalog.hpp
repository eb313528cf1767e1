// The whole `mesh` command, from its words to its exit code.
#pragma once

#include "client/client.hpp"
#include "input/arguments.hpp"
#include "show/console.hpp"

namespace mesh::cli {

struct Surroundings {
  Installation installation;
  ClientSettings client;
};

/// `words` leaves out the program's own name.
int run_mesh(Words words, Console& console, const Surroundings& surroundings);

}  // namespace mesh::cli
