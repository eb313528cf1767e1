// Holds a copy of a service, of either kind, until the runner ends it.
#pragma once

#include "service/copy.hpp"

namespace mesh::worker {

/// How often a running service is measured.
constexpr Duration measure_period = 1s;

[[noreturn]] void serve_program(Copy& copy);
[[noreturn]] void serve_command(Copy& copy);

/// Forks, and returns in the child, which is to run the program. The parent stores what the
/// program prints, and kills all below it when the program or the member dies.
void fork_under_keeper(Copy& copy);

}  // namespace mesh::worker
