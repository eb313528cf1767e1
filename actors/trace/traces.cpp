// Walks folders for segments, and merges their steps.
#include "trace/traces.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "base/files.hpp"

namespace mesh {
namespace {

/// A segment is far smaller, unless an actor's state is huge.
constexpr std::size_t max_segment_bytes = std::size_t{4} << 30U;

/// Empty unless the folder, or the `trace` in it, holds segments.
Trace trace_in(const std::string& parent) {
  Trace files;
  for (const std::string& folder : {parent, parent + "/trace"}) {
    const auto numbers = segments_in(folder);
    if (!numbers || !files.empty()) continue;
    for (const std::uint64_t number : *numbers) files.push_back(segment_path(folder, number));
  }
  return files;
}

Result<std::vector<Trace>> traces_at(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    return bad_input("{}", system_failure("cannot read " + path).message);
  }
  if (!S_ISDIR(status.st_mode)) return std::vector<Trace>{Trace{path}};
  if (Trace own = trace_in(path); !own.empty()) return std::vector<Trace>{std::move(own)};

  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  if (!listing) return bad_input("{}", system_failure("cannot read " + path).message);
  std::vector<Trace> traces;
  while (const dirent* entry = ::readdir(listing.get())) {
    if (entry->d_name[0] == '.') continue;
    Trace one = trace_in(path + "/" + entry->d_name);
    if (!one.empty()) traces.push_back(std::move(one));
  }
  if (traces.empty()) {
    return bad_input("there is no trace in {}; `mesh-node --trace` records one", path);
  }
  std::sort(traces.begin(), traces.end());
  return traces;
}

/// The wall time is rounded down to a millisecond, so the largest offset seen is the nearest to
/// the true one, until the clock is set back.
Duration wall_time(const msg::TraceStep& step, Duration& offset) {
  const Duration now = std::clamp(Duration{step.now_ns}, Duration::zero(), forever / 2);
  const Duration seen = from_ms(step.wall_ms) - now;
  if (seen > offset || seen < offset - 100ms) offset = seen;
  return now + offset;
}

}  // namespace

Result<std::vector<Trace>> find_traces(const std::vector<std::string>& paths) {
  std::vector<Trace> all;
  for (const std::string& path : paths) {
    const auto traces = traces_at(path);
    if (!traces) return traces.error();
    all.insert(all.end(), traces->begin(), traces->end());
  }
  return all;
}

Result<Segment> load_segment(const std::string& path) {
  const auto content = read_file(path, max_segment_bytes);
  if (!content) return bad_input("{}", content.error().message);
  auto segment = read_segment(as_bytes(*content));
  if (!segment) return bad_input("{}: {}", path, segment.error().message);
  return segment;
}

StepMerge::StepMerge(const std::vector<Trace>& traces) {
  for (const Trace& files : traces) cursors_.push_back({.files = files});
}

Result<> StepMerge::Cursor::fill() {
  while (!head) {
    if (next_record < segment.records.size()) {
      if (auto* step = std::get_if<msg::TraceStep>(&segment.records[next_record++])) {
        head = TimedStep{segment.header.name, wall_time(*step, offset), std::move(*step)};
      }
      continue;
    }
    if (next_file == files.size()) break;
    auto loaded = load_segment(files[next_file++]);
    if (!loaded) return loaded.error();
    if (loaded->header.incarnation != segment.header.incarnation) offset = -forever;
    segment = std::move(*loaded);
    next_record = 0;
  }
  return {};
}

Result<std::optional<TimedStep>> StepMerge::next() {
  std::optional<TimedStep>* earliest = nullptr;
  Duration time = Duration::max();
  for (Cursor& cursor : cursors_) {
    if (const Result<> filled = cursor.fill(); !filled) return filled.error();
    if (cursor.head && cursor.head->time < time) {
      time = cursor.head->time;
      earliest = &cursor.head;
    }
  }
  if (earliest == nullptr) return std::optional<TimedStep>{};
  return std::exchange(*earliest, std::nullopt);
}

}  // namespace mesh
