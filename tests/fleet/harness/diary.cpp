// A line reads "rank 2 pid 4711 member c started 100".
#include "harness/diary.hpp"

#include <sstream>

#include "harness/process.hpp"

namespace mesh::test {

std::vector<RankProcess> processes_in(const std::string& diary_path, int rank) {
  std::istringstream lines(content_of(diary_path));
  std::vector<RankProcess> processes;
  std::string label;
  std::string what;
  int writer = 0;
  RankProcess one;
  while (lines >> label >> writer >> label >> one.pid >> label >> one.member >> what >>
         one.first_step) {
    if (writer != rank) continue;
    if (what == "started") processes.push_back(one);
    for (RankProcess& process : processes) {
      if (process.pid != one.pid) continue;
      if (what == "reached") process.has_stepped = true;
      if (what == "waits") process.paused_at = one.first_step;
    }
  }
  return processes;
}

}  // namespace mesh::test
