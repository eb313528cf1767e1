// Readings of what a fleet holds, and whether they stay flat over a long run.
#pragma once

#include <string>
#include <vector>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {

class Gauges {
 public:
  /// Reads that member's memory, descriptors and actors, and all members' disk. Returns a line.
  std::string read(Fleet& fleet, const std::string& member);

  /// Compares the median of the last quarter of the readings with that of the second quarter. The
  /// first is left for caches, logs and files to reach their sizes. It takes two readings or more.
  Rows verdicts() const;

 private:
  /// Each has one value for each gauge.
  std::vector<std::vector<double>> readings_;
};

}  // namespace mesh::bench
