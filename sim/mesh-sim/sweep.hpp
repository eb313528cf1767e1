// Runs a range of seeds on several threads, and says how they went.
#pragma once

#include "scenarios/scenario.hpp"

namespace mesh::sim {

struct Sweep {
  /// Its seed is the first.
  RunOptions run;
  std::uint64_t last_seed = 0;
  unsigned threads = 1;
  /// Runs each seed again, with actors saved and loaded as it goes, and compares the hashes.
  bool twice = false;
  bool needs_every_probe = false;
  bool narrates = false;
  bool stops_at_failure = false;
};

/// Prints each failure with the command that repeats it, and last a hash. True if all is well.
bool run_sweep(const Sweep& sweep);

}  // namespace mesh::sim
