// Reads what the processes of heat.so and farm.so write under `--setup diary=FILE`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace mesh::test {

/// One process of a rank.
struct RankProcess {
  pid_t pid = 0;
  std::string member;
  /// The step that it started from, whether it has finished that one, and its latest pause or -1.
  std::int64_t first_step = 0;
  bool has_stepped = false;
  std::int64_t paused_at = -1;
};

/// Oldest first.
std::vector<RankProcess> processes_in(const std::string& diary_path, int rank);

}  // namespace mesh::test
