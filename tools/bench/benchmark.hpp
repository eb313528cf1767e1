// What a benchmark is, and the list of them. A new one is a function here and a line in main.cpp.
#pragma once

#include <string>
#include <vector>

namespace mesh::bench {

/// One line of the table. A benchmark whose job has a wrong outcome throws, and gives none.
struct Row {
  std::string work;
  std::string figure;
  std::string baseline;
  std::string ratio;
  std::string target;
  bool holds = false;
  std::string note;
  /// An SVG, for --plot.
  std::string plot;
};

using Rows = std::vector<Row>;

// commands.cpp
Rows commands_on_one(int repeats);
Rows commands_on_three(int repeats);
Rows commands_beside_floor(int repeats);
Rows tracing_cost(int repeats);

// efficiency.cpp
Rows spin_efficiency(int repeats);
Rows short_spin_efficiency(int repeats);
Rows noop_efficiency(int repeats);

// curve.cpp
Rows efficiency_curve(int repeats);

// faults.cpp
Rows failover(int repeats);
Rows paused_members(int repeats);

// programs.cpp
Rows keeping_rate(int repeats);
Rows kept_results(int repeats);

// reading.cpp
Rows json_lines(int repeats);

// python.cpp
Rows python_calls(int repeats);

// render.cpp
Rows render_efficiency(int repeats);

// latency.cpp
Rows run_latency(int repeats);
Rows first_result(int repeats);
Rows huge_submit(int repeats);

// accepting.cpp
Rows accepted_jobs(int repeats);
Rows waiting_jobs(int repeats);

// services.cpp
Rows move_gaps(int repeats);
Rows view_rate(int repeats);
Rows call_rate(int repeats);

// mpi.cpp
Rows mpi_start(int repeats);

// ranks.cpp
Rows replay_cost(int repeats);
Rows rank_recovery(int repeats);

// blobs.cpp
Rows blob_rate(int repeats);

// scheduler.cpp
Rows scheduler_rate(int repeats);

// simulated.cpp
Rows thousand_members(int repeats);
Rows uneven_items(int repeats);

// watchers.cpp
Rows watchers_cost(int repeats);

// growth.cpp
Rows tenfold_work(int repeats);

// history.cpp
Rows tenfold_history(int repeats);

// idle.cpp
Rows idle_members(int repeats);

}  // namespace mesh::bench
