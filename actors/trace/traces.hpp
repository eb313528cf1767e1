// Finds traces on the disk, and reads the steps of several in order of time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "trace/segment.hpp"

namespace mesh {

/// The files of one member's segments, oldest first.
using Trace = std::vector<std::string>;

/// Each path is a segment, a folder of segments, a state folder, or a folder of such folders.
Result<std::vector<Trace>> find_traces(const std::vector<std::string>& paths);

/// Its errors name the file.
Result<Segment> load_segment(const std::string& path);

struct TimedStep {
  /// The member's name.
  std::string name;
  /// Since 1970, by the member's own clock.
  Duration time{};
  msg::TraceStep step;
};

/// Keeps each member's steps in their order, and holds one segment of each in memory.
class StepMerge {
 public:
  explicit StepMerge(const std::vector<Trace>& traces);

  /// Nothing after the last.
  Result<std::optional<TimedStep>> next();

 private:
  struct Cursor {
    Trace files;
    std::size_t next_file = 0;
    Segment segment;
    std::size_t next_record = 0;
    /// What turns the member's monotonic time into wall time.
    Duration offset{};
    std::optional<TimedStep> head;

    Result<> fill();
  };

  std::vector<Cursor> cursors_;
};

}  // namespace mesh
