// Cuts a launch's results into runs. Its cost follows what is kept, and not the items.
#include "gpu/yield.hpp"

#include <algorithm>

namespace mesh::gpu {
namespace {

/// Each of these weighs about 128 KiB.
constexpr std::uint64_t run_values = 16384;
constexpr std::size_t run_pairs = run_values / 2;
constexpr std::size_t run_notes = 640;

using FailedItems = std::span<const Yield::FailedItem>;
using Pairs = std::span<const Gatherer::Pair>;

std::uint64_t index_of(const Gatherer::Pair& pair) {
  return static_cast<std::uint64_t>(pair.index);
}

void add_notes(msg::Run& run, std::uint64_t first, FailedItems& failed, std::size_t payload_bytes) {
  for (std::uint64_t position = run.range.first(); position < run.range.end(); ++position) {
    const std::uint64_t next_failed = failed.empty() ? UINT64_MAX : first + failed.front().index;
    if (payload_bytes == 0) position = next_failed;
    if (position >= run.range.end()) return;
    const std::uint64_t place = position - run.range.first();
    msg::Note note{.position = position, .failed = position == next_failed};
    if (note.failed) {
      note.why = failed.front().why;
      failed = failed.subspan(1);
      if (!run.sparse) run.values[place] = 0;
    } else {
      note.outputs.push_back(
          {.stream = msg::Stream::payload, .size = payload_bytes, .offset = place * payload_bytes});
    }
    run.notes.push_back(std::move(note));
  }
}

/// A failed item has no value.
void add_pairs(msg::Run& run, std::uint64_t first, Pairs& pairs) {
  auto note = run.notes.begin();
  for (; !pairs.empty() && first + index_of(pairs.front()) < run.range.end();
       pairs = pairs.subspan(1)) {
    const std::uint64_t position = first + index_of(pairs.front());
    while (note != run.notes.end() && note->position < position) ++note;
    if (note != run.notes.end() && note->position == position && note->failed) continue;
    run.positions.push_back(position);
    run.values.push_back(pairs.front().value);
  }
}

}  // namespace

std::vector<msg::Run> runs_of(const Yield& yield, std::uint64_t first, msg::Keep keep) {
  std::vector<msg::Run> runs;
  FailedItems failed = yield.failed;
  Pairs pairs = yield.nonzero;
  for (std::uint64_t start = 0, end = 0; start < yield.count; start = end) {
    end = yield.count;
    if (keep == msg::Keep::collect) end = std::min(end, start + run_values);
    if (yield.payload_bytes > 0) end = std::min<std::uint64_t>(end, start + run_notes);
    if (failed.size() > run_notes) end = std::min(end, failed[run_notes].index);
    if (pairs.size() > run_pairs) end = std::min(end, index_of(pairs[run_pairs]));
    msg::Run run{.range = {first + start, first + end}, .sparse = keep != msg::Keep::collect};
    if (!run.sparse) {
      const auto values = yield.values.subspan(start, end - start);
      run.values.assign(values.begin(), values.end());
    }
    add_notes(run, first, failed, yield.payload_bytes);
    add_pairs(run, first, pairs);
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace mesh::gpu
